//! What the library says to the user.

/// Prints a line to stderr in one write, so that no launcher puts other output inside it.
#[macro_export]
macro_rules! notice {
    ($($message:tt)*) => {{
        let line = format!("cohort: {}\n", format_args!($($message)*));
        let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
    }};
}
