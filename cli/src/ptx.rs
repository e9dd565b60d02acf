//! The kernels and the call graph of a program in PTX, as LLVM writes it.

use regex::{Captures, Regex};
use std::collections::{HashMap, HashSet};
use std::iter;

/// The driver's functions, which call nothing of the program's.
const DRIVER: [&str; 2] = ["vprintf", "__assertfail"];

/// A function's head, from `.func` up to its name.
pub const FUNCTION_HEAD: &str = r"\.func\s+(?:\([^)]*\)\s*)?";

/// The heads of what clang 19 and 20 export from any image.
#[cfg(test)]
pub const KEPT_ATOMICS: &str = ".weak .func __atomic_load(\n)\n{\n}\n\
    .weak .func  (.param .b32 func_retval0) __atomic_compare_exchange(\n)\n{\n}\n";

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The names, registers and numbers in `text`.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let in_word = |letter: char| letter.is_ascii_alphanumeric() || "_%$.".contains(letter);
    text.split(move |letter| !in_word(letter)).filter(|word| !word.is_empty())
}

/// Whether a `definition` is all there. A brace of inline assembly can end a match early.
pub fn is_whole(definition: &str) -> bool {
    definition.matches('{').count() == definition.matches('}').count()
}

/// Whether another object may call into `program`.
///
/// The link of clang 19 and 20 exports the atomics' library whether or not anything calls it.
pub fn exports_functions(program: &str) -> bool {
    let exported = pattern(&format!(r"(?m)^\.(?:visible|weak) {FUNCTION_HEAD}([\w$]+)"));
    exported.captures_iter(program).any(|found| !found[1].starts_with("__atomic_"))
}

/// `program` with each kernel's definition replaced by what `change` makes of it.
pub fn change_kernels(program: &str, mut change: impl FnMut(&str) -> String) -> String {
    let kernel = pattern(r"(?ms)^(?:\.\w+ )*\.entry [^;{]*^\{.*?^\}");
    kernel.replace_all(program, |found: &Captures| change(&found[0])).into_owned()
}

/// The `roots`, and every name that `uses` leads to from them, each once and as it is found.
pub fn reached<'a, Names: IntoIterator<Item = &'a str>>(
    roots: impl IntoIterator<Item = &'a str>,
    uses: impl Fn(&str) -> Option<Names>,
) -> impl Iterator<Item = &'a str> {
    let (mut waiting, mut seen) = (Vec::from_iter(roots), HashSet::new());
    iter::from_fn(move || {
        let name = iter::from_fn(|| waiting.pop()).find(|&name| seen.insert(name))?;
        waiting.extend(uses(name).into_iter().flatten());
        Some(name)
    })
}

/// The bodies of the functions that no other object can replace.
pub struct Functions<'a> {
    bodies: HashMap<&'a str, &'a str>,
    call: Regex,
}

impl<'a> Functions<'a> {
    pub fn of(program: &'a str) -> Self {
        let function =
            pattern(&format!(r"(?ms)^(?:\.visible )?{FUNCTION_HEAD}([\w$]+)[^;{{]*^\{{(.*?)^\}}"));
        let bodies = function.captures_iter(program).map(|found| found.extract().1.into());
        Self {
            bodies: bodies.filter(|&(_, body)| is_whole(body)).collect(),
            call: pattern(r"\bcall(?:\.uni)?\s+(?:\([^)]*\),\s*)?([^\s,;]+)"),
        }
    }

    fn callees<'b>(&self, body: &'b str) -> impl Iterator<Item = &'b str> {
        self.call.captures_iter(body).map(|found| found.extract::<1>().1[0])
    }

    /// Whether any function that `body` can call may contain `text`.
    pub fn may_reach(&self, body: &str, text: &str) -> bool {
        let mut called =
            reached(self.callees(body), |name| Some(self.callees(self.bodies.get(name)?)));
        called.any(|name| match self.bodies.get(name) {
            Some(callee) => callee.contains(text),
            None => !DRIVER.contains(&name),
        })
    }
}
