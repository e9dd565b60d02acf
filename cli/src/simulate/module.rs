//! Reads a program's linked device IR, in the form that LLVM prints.

use super::PREFIX;
use crate::ptx::pattern;
use std::collections::HashSet;

/// Matches the name of a function or a variable, after its `@`.
pub const NAME: &str = r#"(?:"[^"]*"|[-\w$.]+)"#;

/// The constant for the size of the type `kind`.
pub fn size_of_type(kind: &str) -> String {
    format!("ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)")
}

/// A program's kernels, with all that they use but the runtime.
pub struct Module<'a> {
    pub ir: &'a str,
    /// The symbols of the image library.
    exports: HashSet<&'a str>,
}

pub struct Function<'a> {
    pub name: &'a str,
    /// Its definition, from the first line to the last.
    pub text: &'a str,
}

impl<'a> Module<'a> {
    pub fn new(ir: &'a str, exports: HashSet<&'a str>) -> Self {
        Self { ir, exports }
    }

    /// The groups of each match of `expression`.
    pub fn find<const N: usize>(&self, expression: &str) -> Vec<[&'a str; N]> {
        pattern(expression).captures_iter(self.ir).map(|found| found.extract().1).collect()
    }

    pub fn functions(&self) -> impl Iterator<Item = Function<'a>> {
        let definitions = self.find(&format!(r"(?m)^(define [^@\n]*@({NAME})\((?s:.*?)^\}})"));
        definitions.into_iter().map(|[text, name]| Function { name, text })
    }

    /// The functions and variables that it uses and does not define.
    pub fn undefined(&self) -> impl Iterator<Item = &'a str> {
        let functions = self.find(&format!(r"(?m)^declare [^@\n]*@({NAME})\("));
        let variables = self.find(&format!(r"(?m)^@({NAME}) = external "));
        functions.into_iter().chain(variables).map(|[name]| name)
    }

    /// The image library's symbol for what kernels know as `name`.
    pub fn runtime_symbol(&self, name: &str) -> Option<&'a str> {
        let name = if name == "llvm.trap" { "trap" } else { name };
        self.exports.get(&*format!("{PREFIX}{name}")).or(self.exports.get(name)).copied()
    }
}

impl Function<'_> {
    /// The line that declares it.
    pub fn header(&self) -> &str {
        self.text.lines().next().unwrap_or_default()
    }

    /// Its name, without what the optimiser added.
    pub fn source_name(&self) -> &str {
        self.name.trim_end_matches(".internalized")
    }

    pub fn is_kernel(&self) -> bool {
        self.header().split('@').next().is_some_and(|start| start.contains(" ptx_kernel "))
    }
}
