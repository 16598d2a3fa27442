//! Merges many writers' bytes so that no line holds the text of two.
//!
//! An unfinished line goes out at once, since it may be a prompt. The other writers then wait
//! until it is finished, or until the owner of the merger loses patience and breaks it.

use std::collections::VecDeque;
use std::mem;
use std::time::Instant;

#[derive(Default)]
struct Writer {
    label: String,
    held: Vec<u8>,
    /// How much of `held` is finished lines.
    finished: usize,
    ended: bool,
}

#[derive(Default)]
pub struct Lines {
    pub merged: VecDeque<u8>,
    /// Since when the present unfinished line has kept someone waiting.
    pub blocked_since: Option<Instant>,
    writers: Vec<Writer>,
    /// The writer whose unfinished line is the last thing merged.
    open: Option<usize>,
    /// The writers that hold bytes, longest wait first.
    waiting: VecDeque<usize>,
}

impl Lines {
    /// Adds a writer whose every line starts with `label`.
    pub fn add_writer(&mut self, label: String) {
        self.writers.push(Writer { label, ..Writer::default() });
    }

    pub fn have_all_ended(&self) -> bool {
        self.writers.iter().all(|writer| writer.ended)
    }

    pub fn held(&self, writer: usize) -> usize {
        self.writers[writer].held.len()
    }

    pub fn write(&mut self, writer: usize, mut bytes: &[u8]) {
        if self.open == Some(writer) {
            let end = bytes.iter().position(|&byte| byte == b'\n');
            let rest_of_line;
            (rest_of_line, bytes) = bytes.split_at(end.map_or(bytes.len(), |end| end + 1));
            self.merged.extend(rest_of_line);
            if end.is_some() {
                self.open = None;
            }
        }
        let Writer { held, finished, .. } = &mut self.writers[writer];
        if held.is_empty() && !bytes.is_empty() {
            self.waiting.push_back(writer);
        }
        if let Some(end) = bytes.iter().rposition(|&byte| byte == b'\n') {
            *finished = held.len() + end + 1;
        }
        held.extend_from_slice(bytes);
        self.advance();
    }

    pub fn end(&mut self, writer: usize) {
        self.writers[writer].ended = true;
        self.advance();
    }

    /// Lets everything that waits through, breaking the lines that are in the way.
    pub fn release(&mut self) {
        while !self.waiting.is_empty() {
            self.break_line();
            self.advance();
        }
    }

    /// Adds finished lines of the launcher's own, after everything that has been written.
    pub fn announce(&mut self, text: &str) {
        self.release();
        self.break_line();
        self.merged.extend(text.bytes());
    }

    fn break_line(&mut self) {
        if self.open.take().is_some() {
            self.merged.push_back(b'\n');
        }
    }

    fn advance(&mut self) {
        while !self.waiting.is_empty() {
            if self.open.is_some_and(|open| !self.writers[open].ended) {
                self.blocked_since.get_or_insert_with(Instant::now);
                return;
            }
            self.break_line();
            self.blocked_since = None;
            self.waiting.retain(|&writer| {
                let writer = &mut self.writers[writer];
                let finished = mem::take(&mut writer.finished);
                writer.emit(finished, &mut self.merged);
                !writer.held.is_empty()
            });
            self.open = self.waiting.pop_front();
            if let Some(open) = self.open {
                let writer = &mut self.writers[open];
                writer.emit(writer.held.len(), &mut self.merged);
            }
        }
    }
}

impl Writer {
    fn emit(&mut self, count: usize, merged: &mut VecDeque<u8>) {
        if self.label.is_empty() {
            merged.extend(&self.held[..count]);
        } else {
            for line in self.held[..count].split_inclusive(|&byte| byte == b'\n') {
                merged.extend(self.label.as_bytes());
                merged.extend(line);
            }
        }
        self.held.drain(..count);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn labelled(writers: usize) -> Lines {
        let mut lines = Lines::default();
        for writer in 0..writers {
            lines.add_writer(format!("{writer}:"));
        }
        lines
    }

    fn text(lines: &Lines) -> String {
        String::from_utf8(lines.merged.clone().into()).unwrap()
    }

    #[test]
    fn a_prompt_shows_at_once_and_holds_others_until_released() {
        let mut lines = labelled(2);
        lines.write(0, b"size? ");
        lines.write(1, b"ready\n");
        assert_eq!(text(&lines), "0:size? ");
        assert!(lines.blocked_since.is_some());
        lines.release();
        lines.write(0, b"thanks");
        lines.announce("over\n");
        assert_eq!(text(&lines), "0:size? \n1:ready\n0:thanks\nover\n");
        assert!(lines.blocked_since.is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn each_writer_s_lines_come_out_whole_and_in_order(
            writes in prop::collection::vec((0..4usize, "[ab\n]{0,6}"), 0..40),
        ) {
            let mut lines = labelled(4);
            let mut written = vec![String::new(); 4];
            for (writer, piece) in &writes {
                lines.write(*writer, piece.as_bytes());
                written[*writer] += piece;
            }
            (0..4).for_each(|writer| lines.end(writer));
            let merged = text(&lines);
            for (writer, written) in written.iter().enumerate() {
                let label = format!("{writer}:");
                let own: Vec<_> = merged.lines().filter_map(|l| l.strip_prefix(&label)).collect();
                prop_assert_eq!(own, written.lines().collect::<Vec<_>>());
            }
        }
    }
}
