//! What `/proc` says of a process.

/// The rest of the line that starts with `key` in `/proc/FILE`.
pub fn field(file: &str, key: &str) -> Option<String> {
    let text = std::fs::read(format!("/proc/{file}")).ok()?;
    let text = String::from_utf8_lossy(&text);
    text.lines().find_map(|line| Some(line.strip_prefix(key)?.trim().to_owned()))
}
