//! What a waiting rank has under way, in the words of its program.

use rustc_hash::FxHashMap;

use super::call;
use crate::api::kinds::{Comm, File, Object, Win};
use crate::group::Group;
use crate::p2p::Context;
use crate::p2p::stall::{self, Entry, Matter};
use crate::pmi::hang::{Account, Line, Peer};
use crate::sync::Shared;
use crate::transport::is_foreign;

/// How many operations, and how many unmatched messages, an account spells out.
const MOST_LINES: usize = 4;

/// A communicator, window or file.
struct Subject {
    name: String,
    peers: Shared<Group>,
    /// Whether its plain messages are the program's, whose tags mean something to the user.
    is_communicator: bool,
}

/// Those with a collective under way are in `busy` too.
#[derive(Default)]
struct Subjects {
    by_context: FxHashMap<u64, Option<Subject>>,
    busy: Vec<Context>,
}

pub(super) fn give() -> Account {
    let entries = stall::entries();
    let subjects = Subjects::of(&entries);
    let (unmatched, mut begun): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|entry| entry.matter == Matter::Unmatched);
    begun.sort_by_key(|entry| !subjects.is_the_program_s(entry));
    let mut operations: Vec<_> =
        begun.iter().take(MOST_LINES).map(|it| subjects.line(it)).collect();
    let is_told =
        |context| begun.iter().any(|it| it.context != context && it.context.base() == context);
    let collectives = subjects.busy.iter().filter(|&&context| !is_told(context));
    operations.splice(
        ..0,
        collectives.map(|&it| plain(format!("a collective on {}", subjects.name(it)))),
    );
    operations.dedup();

    let is_wish = |entry: &&Entry| matches!(entry.matter, Matter::Receive | Matter::Probe);
    let wishes: Vec<_> = begun.iter().take(MOST_LINES).filter(is_wish).collect();
    let messages = unmatched.iter().filter(|entry| subjects.is_the_program_s(entry));
    let mut messages: Vec<_> =
        messages.map(|it| (wishes.iter().find_map(|wish| slip(wish, it)), it)).collect();
    messages.sort_by_key(|(slip, _)| slip.is_none());
    let hint = |(slip, message): &(Option<&str>, &Entry)| {
        let mut line = subjects.line(message);
        line.after
            .extend(slip.map(|slip| format!("; only its {slip} differs from what is awaited")));
        line
    };

    let more = |count: usize, what| {
        (count > MOST_LINES).then(|| plain(format!("and {} more {what}", count - MOST_LINES)))
    };
    operations.extend(more(begun.len(), "sends and receives"));
    operations.extend(messages.iter().take(MOST_LINES).map(hint));
    operations.extend(more(messages.len(), "unmatched messages"));
    Account { call: call::current().unwrap_or("an MPI call").into(), lines: operations }
}

/// The one thing that keeps `message` from meeting `wish`, if it is only one.
fn slip(wish: &Entry, message: &Entry) -> Option<&'static str> {
    let differences = [
        ("tag", wish.tag.is_some() && wish.tag != message.tag),
        ("source", wish.source.is_some() && wish.source != message.source),
        ("communicator", wish.context != message.context),
    ];
    let mut slips = differences.into_iter().filter_map(|(what, differs)| differs.then_some(what));
    slips.next().filter(|_| slips.next().is_none())
}

fn plain(text: String) -> Line {
    Line { before: text, peer: None, after: String::new() }
}

impl Subjects {
    fn of(entries: &[Entry]) -> Self {
        let by_context = entries.iter().map(|entry| (entry.context.base().0, None)).collect();
        let mut subjects = Self { by_context, busy: Vec::new() };
        Comm::table().visit(|comm| {
            subjects.add(comm, true, || called("communicator", comm, &comm.name.lock()))
        });
        Win::table().visit(|win| {
            subjects.add(win.window.comm(), false, || {
                called("window", win.window.comm(), &win.name.lock())
            })
        });
        File::table().visit(|file| {
            subjects.add(&file.comm, false, || called("file", &file.comm, &file.name))
        });
        subjects
    }

    fn add(&mut self, comm: &Comm, is_communicator: bool, name: impl FnOnce() -> String) {
        let context = comm.channel.context;
        if self.busy.len() < MOST_LINES && comm.team.is_busy() {
            self.busy.push(context);
        } else if !self.by_context.contains_key(&context.0) {
            return;
        }
        let subject = Subject { name: name(), peers: comm.channel.peers.clone(), is_communicator };
        self.by_context.insert(context.0, Some(subject));
    }

    fn get(&self, context: Context) -> Option<&Subject> {
        self.by_context.get(&context.base().0)?.as_ref()
    }

    fn name(&self, context: Context) -> &str {
        self.get(context).map_or("a communicator that is freed or not yet made", |it| &it.name)
    }

    fn is_the_program_s(&self, entry: &Entry) -> bool {
        entry.context == entry.context.base()
            && self.get(entry.context).is_none_or(|subject| subject.is_communicator)
    }

    fn line(&self, entry: &Entry) -> Line {
        let (name, peers) = (self.name(entry.context), self.get(entry.context).map(|it| &it.peers));
        let rank = match entry.matter {
            Matter::Send(process) => peers.map_or(Some(process as usize), |it| it.rank_of(process)),
            _ => entry.source.map(|source| source as usize),
        };
        let peer = rank.map(|rank| {
            let process = peers.map_or(rank as u32, |it| it.process(rank.min(it.size() - 1)));
            Peer { rank, in_world: (!is_foreign(process)).then_some(process as usize) }
        });
        let action = match entry.matter {
            Matter::Receive => "a receive from",
            Matter::Send(_) => "a send to",
            Matter::Probe => "a probe for a message from",
            Matter::Lock => "the lock at",
            Matter::Unmatched => "unmatched: a message from",
        };
        let anyone = if peer.is_none() { " any rank" } else { "" };
        let (lead, tag) = match entry.tag {
            _ if entry.context.is_for_collectives() => ("in a collective, ", String::new()),
            _ if !self.is_the_program_s(entry) => ("", String::new()),
            Some(tag) => ("", format!(" with tag {tag}")),
            None => ("", " with any tag".into()),
        };
        Line { before: format!("{lead}{action}{anyone}"), peer, after: format!("{tag} on {name}") }
    }
}

fn called(noun: &str, comm: &Comm, name: &[u8]) -> String {
    match String::from_utf8_lossy(name) {
        name if name.is_empty() => format!("an unnamed {noun} of {} ranks", comm.size()),
        name if name.starts_with("MPI_COMM_") => format!("{name:.100}"),
        name => format!("the {noun} {:.100}", format!("{name:?}")),
    }
}
