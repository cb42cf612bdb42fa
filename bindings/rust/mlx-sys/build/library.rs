//! Finds libmlxc.so, and links it so that programs find it too.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, ffi::OsString, fs};

use crate::Result;

const LIBRARY: &str = "libmlxc.so";

fn setting(name: &str) -> Option<OsString> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).filter(|value| !value.is_empty())
}

/// The folder that holds the library.
pub fn find(checkout: &Path) -> Result<PathBuf> {
    let has_library = |folder: &PathBuf| folder.join(LIBRARY).is_file();
    if let Some(folder) = setting("BRAZE_LIB_DIR").map(PathBuf::from) {
        // A build script runs in its own crate's folder, so a relative path would not mean what the user meant.
        if folder.is_relative() || !has_library(&folder) {
            return Err(
                format!("BRAZE_LIB_DIR must be the full path of a folder with {LIBRARY}, got {folder:?}").into()
            );
        }
        return Ok(folder);
    }
    let installed = pkg_config::Config::new().cargo_metadata(false).probe("braze");
    let mut folders = installed.map(|found| found.link_paths).unwrap_or_default();
    folders.push(checkout.canonicalize()?.join("build"));
    let found = folders.iter().find(|folder| has_library(folder)).ok_or_else(|| {
        format!("there is no {LIBRARY} in {folders:?}: run `make` or `make install` in braze, or set BRAZE_LIB_DIR")
    })?;
    Ok(path::absolute(found)?)
}

pub fn link(folder: &Path, functions: &[String], out: &Path) -> Result<()> {
    let library = folder.join(LIBRARY);
    // If the library goes, another may be found.
    println!("cargo::rerun-if-changed={}", library.display());
    let (search, name) = if setting("BRAZE_RELOCATABLE").is_some_and(|value| value != "0") {
        (folder, "mlxc")
    } else {
        write_import_library(&library, functions, &out.join("libbraze_import.so"))?;
        (out, "braze_import")
    };
    println!("cargo::rustc-link-search=native={}", search.display());
    println!("cargo::rustc-link-lib=dylib={name}");
    Ok(())
}

/// Cargo lets no dependency give a program an rpath. But a program asks the loader for the soname of what it was
/// linked with, so it is linked with a list of the functions whose soname is the library's full path.
fn write_import_library(library: &Path, functions: &[String], import: &Path) -> Result<()> {
    let source = import.with_extension("c");
    fs::write(&source, functions.iter().map(|name| format!("void {name}(void) {{}}\n")).collect::<String>())?;
    let compiler = env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let mut command = Command::new(compiler);
    command.args(["-shared", "-nostdlib", "-Xlinker", "-soname", "-Xlinker"]).arg(library);
    match command.arg(source).arg("-o").arg(import).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{command:?} failed with {status}").into()),
        Err(error) => Err(format!("cannot run {command:?}: {error}").into()),
    }
}
