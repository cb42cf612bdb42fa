//! Turns braze's headers into Rust, under the names that bindgen would choose.
//!
//! The headers keep to a small part of C, so reading them here spares users libclang. Anything else is an error.

use std::fmt::Write;
use std::path::Path;
use std::{fs, iter};

use crate::Result;

#[derive(Default)]
pub struct Bindings {
    pub source: String,
    pub functions: Vec<String>,
}

pub fn translate(include: &Path) -> Result<Bindings> {
    println!("cargo::rerun-if-changed={}", include.display());
    let mut headers = Vec::new();
    for folder in ["mlx/c", "braze"].map(|folder| include.join(folder)) {
        for entry in fs::read_dir(&folder).map_err(|error| format!("cannot read {folder:?}: {error}"))? {
            headers.push(entry?.path());
        }
    }
    // The half types depend on the processor in C, but not in Rust: see src/lib.rs.
    headers.retain(|path| path.extension().is_some_and(|end| end == "h") && !path.ends_with("half.h"));
    headers.sort();

    let mut bindings = Bindings::default();
    for header in headers {
        for declaration in split(&code(&fs::read_to_string(&header)?), ';') {
            bindings.add(declaration).ok_or_else(|| format!("cannot translate `{declaration}` in {header:?}"))?;
        }
    }
    Ok(bindings)
}

/// A header on one line, without comments, directives and what is there for C++.
fn code(header: &str) -> String {
    let text = without(&without(header, "/*", "*/"), "#ifdef __cplusplus", "#endif").replace("\\\n", "");
    text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

fn without(mut text: &str, open: &str, close: &str) -> String {
    let mut kept = String::new();
    while let Some((before, rest)) = text.split_once(open) {
        kept += before;
        text = rest.split_once(close).map_or("", |(_, after)| after);
    }
    kept + text
}

/// Splits at the separators that are outside all brackets.
fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_cut = move |c| {
        depth += i32::from("({".contains(c)) - i32::from(")}".contains(c));
        c == separator && depth == 0
    };
    text.split(is_cut).map(str::trim).filter(|part| !part.is_empty())
}

impl Bindings {
    fn add(&mut self, declaration: &str) -> Option<()> {
        match declaration.split_once(' ')? {
            ("static", rest) => (!rest.contains('{')).then_some(()), // A variable that is not in the library.
            ("enum", body) => self.add_constants("", "c_int", body.strip_prefix('{')?.strip_suffix('}')?),
            ("typedef", definition) => self.add_type(definition),
            _ => self.add_function(declaration),
        }
    }

    fn add_function(&mut self, declaration: &str) -> Option<()> {
        let (head, parameters) = declaration.split_once('(')?;
        let (name, result) = variable(head)?;
        self.functions.push(name.into());
        writeln!(self.source, "extern \"C\" {{ pub fn {name}{}; }}", signature(parameters, &result)?).ok()
    }

    fn add_type(&mut self, definition: &str) -> Option<()> {
        let Some((head, rest)) = definition.split_once(" { ") else {
            let (name, meaning) = variable(definition)?;
            return writeln!(self.source, "pub type {name} = {meaning};").ok();
        };
        let ((kind, tag), (body, name)) = (head.split_once(' ')?, rest.split_once(" } ")?);
        match kind {
            "struct" => self.add_struct(tag, body)?,
            "enum" => self.add_enum(tag, body)?,
            _ => return None,
        }
        if name != tag {
            writeln!(self.source, "pub type {name} = {tag};").ok()?;
        }
        Some(())
    }

    fn add_struct(&mut self, tag: &str, body: &str) -> Option<()> {
        writeln!(self.source, "#[repr(C)] #[derive(Debug, Clone, Copy)] pub struct {tag} {{").ok()?;
        for declaration in split(body, ';') {
            for (name, of_type) in fields(declaration)? {
                writeln!(self.source, "    pub r#{name}: {of_type},").ok()?;
            }
        }
        writeln!(self.source, "}}").ok()
    }

    fn add_enum(&mut self, tag: &str, body: &str) -> Option<()> {
        writeln!(self.source, "pub type {tag} = c_uint;").ok()?;
        self.add_constants(&format!("{tag}_"), tag, body)
    }

    fn add_constants(&mut self, prefix: &str, of_type: &str, body: &str) -> Option<()> {
        let mut next = 0_i64;
        for item in split(body, ',') {
            let (name, value) = match item.split_once(" = ") {
                Some((name, value)) => (name, value.parse().ok()?),
                None => (item, next),
            };
            writeln!(self.source, "pub const {prefix}{name}: {of_type} = {value};").ok()?;
            next = value + 1;
        }
        Some(())
    }
}

/// `parameters` is what follows the opening bracket.
fn signature(parameters: &str, result: &str) -> Option<String> {
    let parameter = |text| match text {
        "..." => Some(text.into()),
        _ => variable(text).map(|(name, of_type)| match name {
            "" => format!("_: {of_type}"),
            _ => format!("r#{name}: {of_type}"),
        }),
    };
    let list = split(parameters.strip_suffix(')')?, ',').filter(|text| *text != "void").map(parameter);
    let list = list.collect::<Option<Vec<_>>>()?.join(", ");
    Some(if result == "c_void" { format!("({list})") } else { format!("({list}) -> {result}") })
}

/// The names and Rust types of a declaration's fields. Several must be plain, as in `int start, size`, since a `*` or
/// a `[` belongs to one name alone.
fn fields(declaration: &str) -> Option<Vec<(&str, String)>> {
    let mut parts = split(declaration, ',');
    let (first, of_type) = variable(parts.next()?)?;
    let names: Vec<_> = iter::once(first).chain(parts).collect();
    let share_a_type = names.len() == 1 || !declaration.contains(['*', '[']);
    share_a_type.then(|| names.into_iter().map(|name| (name, of_type.clone())).collect())
}

/// The name, which may be empty, and the Rust type of a parameter, a field or a typedef.
fn variable(text: &str) -> Option<(&str, String)> {
    if let Some((result, rest)) = text.split_once("(*") {
        let (name, parameters) = rest.split_once(")(")?;
        return Some((name, format!("Option<unsafe extern \"C\" fn{}>", signature(parameters, &variable(result)?.1)?)));
    }
    if let Some((element, length)) = text.strip_suffix(']').and_then(|text| text.split_once('[')) {
        let (name, of_type) = variable(element)?;
        return Some((name, format!("[{of_type}; {length}]")));
    }
    let (mut name, mut of_type, mut is_const) = ("", String::new(), false);
    for word in text.split_inclusive('*').flat_map(str::split_whitespace) {
        match word.trim_end_matches('*') {
            "" => {}
            "const" => is_const = true,
            "_Complex" => of_type = format!("__BindgenComplex<{of_type}>"),
            word if of_type.is_empty() => of_type = base_type(word).into(),
            word if name.is_empty() => name = word,
            _ => return None,
        }
        if word.ends_with('*') {
            of_type = format!("*{} {of_type}", if is_const { "const" } else { "mut" });
            is_const = false;
        }
    }
    Some((name, of_type))
}

fn base_type(name: &str) -> &str {
    match name {
        "void" | "FILE" => "c_void",
        "char" => "c_char",
        "int" => "c_int",
        "float" => "f32",
        "double" => "f64",
        "size_t" | "uintptr_t" => "usize",
        "int8_t" => "i8",
        "int16_t" => "i16",
        "int32_t" => "i32",
        "int64_t" => "i64",
        "uint8_t" => "u8",
        "uint16_t" => "u16",
        "uint32_t" => "u32",
        "uint64_t" => "u64",
        _ => name,
    }
}
