//! Finds where in the program's source a lane is.

/// Whether `symbol` is the runtime's, the simulator's or a Rust library's.
fn is_ours(symbol: &str) -> bool {
    let prefixes = ["__kmpc_", "backtrace::", "core::", "std::"];
    symbol.contains("warpstack") || prefixes.iter().any(|prefix| symbol.starts_with(prefix))
}

/// The innermost function of the program that the caller is in, with its line if that is known.
pub fn caller() -> Option<String> {
    let mut place = None;
    backtrace::trace(|frame| {
        backtrace::resolve_frame(frame, |symbol| {
            let name = symbol.name().map(|name| name.to_string());
            let Some(name) = name.filter(|name| place.is_none() && !is_ours(name)) else { return };
            place = Some(match symbol.filename().zip(symbol.lineno()) {
                Some((file, line)) => format!("{name} at {}:{line}", file.display()),
                None => name,
            });
        });
        place.is_none()
    });
    place
}
