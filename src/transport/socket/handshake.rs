//! How the two ends of a new connection prove that they know a secret, without sending it.
//!
//! The listener sends a challenge, the caller a hello, and the listener a verdict. The last two end
//! with a signature of all that came before. A caller says nothing to a service that is not ours.

use std::io;
use std::os::fd::OwnedFd;

use super::mailbox::Connection;
use super::watcher::Watched;
use crate::os::handover::random_name;
use crate::os::secret::Secret;
use crate::transport::Identity;
use crate::transport::pipe::{GARBLED, Pipe};

const MARK: &[u8; 8] = b"cohort/2";
const NONCE: usize = 16;
const SIGNATURE: usize = 16;
/// Where each message ends in the transcript.
const CHALLENGE: usize = MARK.len() + NONCE;
const HELLO: usize = CHALLENGE + 6 * 8 + NONCE + SIGNATURE;
const VERDICT: usize = HELLO + 1 + SIGNATURE;

#[derive(Clone, Copy)]
pub struct Hello {
    pub from: Identity,
    pub to: Identity,
    /// A lane, or a port.
    pub line: u64,
    pub offers_verbs: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// Another connection between the two will serve.
    Crossed,
    Socket,
    Verbs,
}

pub struct Handshake {
    watched: Watched,
    transcript: Vec<u8>,
}

impl Handshake {
    pub fn as_caller(socket: OwnedFd, token: u64) -> io::Result<Self> {
        Ok(Self { watched: Watched::new(socket, token)?, transcript: Vec::new() })
    }

    pub fn as_listener(socket: OwnedFd, token: u64) -> io::Result<Self> {
        let mut handshake = Self::as_caller(socket, token)?;
        handshake.say(&[&MARK[..], &random_name()?.to_le_bytes()].concat(), None)?;
        Ok(handshake)
    }

    pub fn into_connection(self, verdict: Verdict) -> Connection {
        Connection { socket: self.watched.0.clone(), moves_to_verbs: verdict == Verdict::Verbs }
    }

    /// The caller's part. Gives the verdict once it has come.
    pub fn call(&mut self, hello: Hello, secret: Secret) -> io::Result<Option<Verdict>> {
        let ensure = |holds: bool, flaw| holds.then_some(()).ok_or_else(|| io::Error::other(flaw));
        if self.transcript.len() < CHALLENGE && self.hear(CHALLENGE)? {
            ensure(self.transcript.starts_with(MARK), "another service listens there")?;
            let words = [
                &hello.from.to_words()[..],
                &hello.to.to_words(),
                &[hello.line, hello.offers_verbs.into()],
            ]
            .concat();
            let bytes = words.iter().flat_map(|word| word.to_le_bytes());
            let bytes: Vec<_> = bytes.chain(random_name()?.to_le_bytes()).collect();
            self.say(&bytes, Some(secret))?;
        }
        if self.transcript.len() < HELLO || !self.hear(VERDICT)? {
            return Ok(None);
        }
        ensure(self.is_signed_with(secret), "the listener does not know the secret")?;
        let verdicts = [Verdict::Crossed, Verdict::Socket, Verdict::Verbs];
        let verdict = verdicts.get(usize::from(self.transcript[HELLO]));
        verdict.map(|&verdict| Some(verdict)).ok_or_else(|| io::Error::other(GARBLED))
    }

    /// The listener's part. What it gives is a mere claim, unless [`Self::is_signed_with`] holds.
    pub fn listen(&mut self) -> io::Result<Option<Hello>> {
        Ok(self.hear(HELLO)?.then(|| {
            let bytes = self.transcript[CHALLENGE..].as_chunks().0;
            let word = |index: usize| u64::from_le_bytes(bytes[index]);
            let identity = |index| Identity::from_words(&[word(index), word(index + 1)]);
            Hello { from: identity(0), to: identity(2), line: word(4), offers_verbs: word(5) == 1 }
        }))
    }

    pub fn is_signed_with(&self, secret: Secret) -> bool {
        let signed = self.transcript.split_last_chunk();
        signed.is_some_and(|(text, &signature)| secret.sign(text) == u128::from_le_bytes(signature))
    }

    pub fn give_verdict(&mut self, verdict: Verdict, secret: Secret) -> io::Result<()> {
        self.say(&[verdict as u8], Some(secret))
    }

    /// Reads no further than `end`, and says whether it got there.
    fn hear(&mut self, end: usize) -> io::Result<bool> {
        let mut bytes = [0; VERDICT];
        let count = self.watched.0.read(&mut bytes[self.transcript.len()..end])?;
        self.transcript.extend(&bytes[self.transcript.len()..][..count]);
        Ok(self.transcript.len() == end)
    }

    /// A new socket has room for all of it.
    fn say(&mut self, bytes: &[u8], secret: Option<Secret>) -> io::Result<()> {
        let start = self.transcript.len();
        self.transcript.extend(bytes);
        if let Some(secret) = secret {
            self.transcript.extend(secret.sign(&self.transcript).to_le_bytes());
        }
        self.watched.0.write(&self.transcript[start..], &[]).map(drop)
    }
}
