//! Declares what braze's headers declare, and links the library.

mod headers;
mod library;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn build() -> Result<()> {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    let bindings = headers::translate(&checkout.join("include"))?;
    fs::write(out.join("bindings.rs"), bindings.source)?;
    library::link(&library::find(&checkout)?, &bindings.functions, &out)
}

fn main() -> ExitCode {
    let Err(error) = build() else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}
