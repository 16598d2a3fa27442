//! What becomes of each MPI library's name.

pub enum Rule {
    Replace(&'static str),
    /// Cohort may have been built without this library, and the other one works on top of ours.
    ReplaceIfBuilt(&'static str),
    /// C++ bindings, which many programs name and few use: an empty library does if they are missing.
    FillIn,
    /// The name has no version, so only the file can say which interface it has.
    BySoname,
    Refuse,
}

/// `file` may end in minor versions, or in padding.
pub fn rule(file: &[u8]) -> Option<Rule> {
    let mut parts = file.strip_prefix(b"libmpi")?.split(|byte| b".\0".contains(byte));
    let (family, extension, version) = (parts.next()?, parts.next()?, parts.next());
    if extension != b"so" {
        return None;
    }
    Some(match (family, version) {
        (b"" | b"ch" | b"_abi", None) => Rule::BySoname,
        (b"" | b"ch" | b"_mt", Some(b"12")) | (b"", Some(b"0")) => Rule::Replace("libmpi.so.12"),
        (b"fort" | b"chfort", Some(b"12")) | (b"fort", Some(b"0")) => {
            Rule::ReplaceIfBuilt("libmpifort.so.12")
        }
        (b"_abi", Some(b"1")) => Rule::Replace("libmpi_abi.so.1"),
        (b"", Some(b"40")) => Rule::Replace("libmpi.so.40"),
        (b"_mpifh" | b"_usempi_ignore_tkr" | b"_usempif08", Some(b"40")) => {
            Rule::Replace("libmpi_mpifh.so.40")
        }
        (b"cxx" | b"chcxx", Some(b"12")) | (b"cxx", Some(b"0")) | (b"_cxx", Some(b"40")) => {
            Rule::FillIn
        }
        (b"" | b"ch" | b"_abi" | b"_mt" | b"_ibm" | b"_cray" | b"_intel" | b"_nvidia", _) => {
            Rule::Refuse
        }
        _ if family.starts_with(b"_gnu") => Rule::Refuse,
        _ => return None,
    })
}
