//! Messages that tell of an error, to ranks that might otherwise wait for ever.

use crate::datatype::Packed;
use crate::error::Error;
use crate::p2p::{Channel, Mode, Origin, Status};

/// Waits for nobody. News that cannot be sent is dropped: the call has its error already.
#[cold]
pub fn tell(channel: &Channel, rank: usize, tag: u32, error: &Error) {
    let (mut port, text) = (channel.lock(), Packed::from_bytes(error.to_string().into()));
    let Ok(request) = port.request(None) else { return };
    port.start_send(request, Mode::Standard, rank, tag, 0, &text.whole());
    drop(port);
    _ = request.afterwards(move || drop(text));
}

/// Who has told us of an error, and its text.
#[inline(always)]
pub fn hear(channel: &Channel, tag: u32) -> Option<(usize, String)> {
    channel.probe(None, Some(tag)).map(|message| read(channel, tag, message))
}

#[cold]
fn read(channel: &Channel, tag: u32, mut message: Status) -> (usize, String) {
    let (rank, text) = (source(&message), Packed::from_bytes(vec![0; message.bytes]));
    let outcome = channel.receive(Some(rank), Some(tag), text.whole(), &mut message);
    let text = outcome.map(|()| String::from_utf8_lossy(text.bytes()).into());
    (rank, text.unwrap_or_else(|error| error.to_string()))
}

pub(super) fn source(message: &Status) -> usize {
    let Origin::Rank { rank, .. } = message.origin else { unreachable!("a message has a sender") };
    rank as usize
}
