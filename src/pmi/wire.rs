//! PMI-1's wire format: one line of `key=value` words each way, the first key being `cmd`.

use std::fmt::{self, Display, Write};
use std::os::fd::AsFd;
use std::str::FromStr;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{SendFlags, send};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Doing, Result};
use crate::{ensure, error};

/// The longest line that either side accepts, in bytes.
pub const MAX_LINE: usize = 16 << 10;
/// The limits that MPICH's launcher sets, each with room for C's terminator.
pub const MAX_NAME: usize = 256;
pub const MAX_KEY: usize = 64;
pub const MAX_VALUE: usize = 1024;

/// How our launcher names itself in its first reply, which lets a rank use our extensions.
pub const OUR_LAUNCHER: &str = "cohort";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message(String);

impl Message {
    pub fn new(command: &str) -> Self {
        Self(format!("cmd={command}"))
    }

    /// Adds a field. Free text must go through [`escape`] first.
    pub fn with(mut self, key: &str, value: impl Display) -> Self {
        let _ = write!(self.0, " {key}={value}");
        self
    }

    /// A message between us and our own launcher, whose one field is `value`.
    pub fn holding(command: &str, value: &impl Serialize) -> Self {
        Self::new(command).with("data", escape(postcard::to_allocvec(value).expect("plain data")))
    }

    /// What [`Self::holding`] was given.
    pub fn content<T: DeserializeOwned>(&self) -> Result<T> {
        let content = postcard::from_bytes(&unescape_bytes(&self.field::<String>("data")?));
        content.map_err(|_| error!(Other, "the PMI message {self} is garbled"))
    }

    /// Launchers order their fields differently, so they are found by key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.split_ascii_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn field<T: FromStr>(&self, key: &str) -> Result<T> {
        let value = self.get(key).and_then(|value| value.parse().ok());
        value.ok_or_else(|| error!(Other, "the PMI message {self} has no valid '{key}'"))
    }

    pub fn command(&self) -> &str {
        self.get("cmd").unwrap_or_default()
    }

    /// Sends the whole line. A closed peer is an error, never a `SIGPIPE`.
    pub fn send(&self, socket: impl AsFd) -> Result<(), Errno> {
        let line = [self.0.as_bytes(), b"\n"].concat();
        let mut rest = &line[..];
        while !rest.is_empty() {
            rest = &rest[retry_on_intr(|| send(&socket, rest, SendFlags::NOSIGNAL))?..];
        }
        Ok(())
    }
}

impl Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "'{:.200}'", self.0.escape_debug().to_string())
    }
}

/// Cuts a byte stream into messages.
#[derive(Default)]
pub struct Reader(Vec<u8>);

impl Reader {
    /// Reads once from `socket`, and returns `false` at its end.
    pub fn fill(&mut self, socket: impl AsFd) -> Result<bool> {
        let mut bytes = [0; 2048];
        let count = match retry_on_intr(|| rustix::io::read(&socket, &mut bytes)) {
            Err(Errno::CONNRESET) => 0,
            outcome => outcome.doing("read a PMI message")?,
        };
        self.0.extend_from_slice(&bytes[..count]);
        Ok(count > 0)
    }

    /// Takes the next message, if all of it has arrived.
    pub fn take(&mut self) -> Result<Option<Message>> {
        let end = self.0.iter().position(|&byte| byte == b'\n');
        let length = end.unwrap_or(self.0.len());
        ensure!(length <= MAX_LINE, Other, "a PMI message is longer than {MAX_LINE} bytes");
        Ok(end.map(|end| {
            let message = Message(String::from_utf8_lossy(&self.0[..end]).into_owned());
            self.0.drain(..=end);
            message
        }))
    }
}

/// Turns any text into one word that every launcher passes on unchanged.
pub fn escape(text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref();
    let mut word = String::with_capacity(text.len());
    for &byte in text {
        if byte.is_ascii_graphic() && !b"%=;\\".contains(&byte) {
            word.push(byte.into());
        } else {
            let _ = write!(word, "%{byte:02x}");
        }
    }
    word
}

pub fn unescape(word: &str) -> String {
    String::from_utf8_lossy(&unescape_bytes(word)).into_owned()
}

pub fn unescape_bytes(word: &str) -> Vec<u8> {
    let mut pieces = word.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece[2..].bytes())),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn fields_are_found_by_whole_key_in_any_order() {
        let mut reader = Reader(b"rc=0  values=no value=a=b cmd=get_result\ncmd=par".into());
        let message = reader.take().unwrap().unwrap();
        assert_eq!(message.command(), "get_result");
        assert_eq!(message.get("value"), Some("a=b"));
        assert!(message.field::<u32>("size").unwrap_err().to_string().contains("'size'"));
        assert_eq!(reader.take().unwrap(), None);
    }

    #[test]
    fn an_endless_line_is_refused() {
        assert!(Reader(vec![b'x'; MAX_LINE]).take().is_ok());
        assert!(Reader(vec![b'x'; MAX_LINE + 1]).take().is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_crosses_a_socket(text in "(?s).{0,200}") {
            let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
            Message::new("put").with("value", escape(&text)).send(near).unwrap();
            let mut reader = Reader::default();
            while reader.fill(&far).unwrap() {}
            let message = reader.take().unwrap().unwrap();
            prop_assert_eq!(unescape(message.get("value").unwrap()), text);
        }

        #[test]
        fn garbage_gives_one_message_a_line(bytes: Vec<u8>) {
            let mut reader = Reader(bytes.clone());
            let messages = std::iter::from_fn(|| reader.take().unwrap());
            let texts: Vec<_> = messages.map(|message| unescape(&message.0)).collect();
            prop_assert_eq!(texts.len(), bytes.iter().filter(|&&byte| byte == b'\n').count());
        }
    }
}
