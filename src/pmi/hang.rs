//! Our extension by which a rank that has waited for a while tells the launcher, and is asked again.

use serde::{Deserialize, Serialize};

/// From the launcher. A rank sees it only while it waits.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Probe {
    pub wave: u64,
    pub wants_account: bool,
}

/// From a rank.
#[derive(Serialize, Deserialize)]
pub enum Word {
    /// The rank knows a probe from a reply, as one with another library would not.
    Ready,
    Waiting {
        /// Changes whenever anything happens in the rank.
        episode: u64,
        /// That of the last probe that the rank had seen before it last looked for work.
        wave: u64,
        /// Whether only what another rank does from now on can end the wait.
        is_helpless: bool,
        account: Option<Account>,
    },
    /// Processes that this launcher cannot ask may take part from now on.
    Outsiders,
}

/// What a rank waits for.
#[derive(Serialize, Deserialize)]
pub struct Account {
    pub call: String,
    pub lines: Vec<Line>,
}

/// A peer stands apart from the words around it, so that ranks with different peers still look alike.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub before: String,
    pub peer: Option<Peer>,
    pub after: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    pub rank: usize,
    /// `None` if it belongs to another world.
    pub in_world: Option<usize>,
}
