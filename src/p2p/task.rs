//! Operations of many steps, written as futures. Progress polls them; there is no other runtime.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};

use super::lane::{Lane, node};
use super::progress::Waiter;
use super::{Request, Status};
use crate::error::Result;

pub struct Task {
    request: Request,
    future: Pin<Box<dyn Future<Output = Result<Status>> + Send>>,
}

/// Every task is polled in every round, so waking only records that one has advanced.
struct Advanced(AtomicBool);

impl Wake for Advanced {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

static ADVANCED: LazyLock<(Arc<Advanced>, Waker)> = LazyLock::new(|| {
    let advanced = Arc::new(Advanced(AtomicBool::new(false)));
    (advanced.clone(), advanced.into())
});

impl Task {
    fn finishes(&mut self) -> bool {
        let Poll::Ready(result) = self.future.as_mut().poll(&mut Context::from_waker(&ADVANCED.1))
        else {
            return false;
        };
        self.request.complete(result);
        true
    }
}

impl Request {
    /// Starts this request on `future`.
    pub fn run(self, future: impl Future<Output = Result<Status>> + Send + 'static) {
        self.activate();
        let mut task = Task { request: self, future: Box::pin(future) };
        if !task.finishes() {
            self.lane().tasks.lock().push(task);
        }
    }

    /// Leaves a request of the library's own to finish by itself, and then runs `sequel`.
    pub fn afterwards(self, sequel: impl FnOnce() + Send + 'static) -> Result {
        self.lane().detach(async move {
            let _ = self.completion(Waiting::InTask, &mut Status::default()).await;
            sequel();
        })
    }
}

/// Calls `is_done` in every round of progress from the next on, until it says so. Nobody would wake
/// us for what it watches, so no thread sleeps meanwhile.
pub fn keep_polling(mut is_done: impl FnMut() -> bool + Send + 'static) -> Result {
    let mut started = false;
    Lane::open(0).detach(poll_fn(move |context| {
        if std::mem::replace(&mut started, true) && is_done() {
            return Poll::Ready(());
        }
        if super::node().is_crowded() {
            std::thread::yield_now();
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }))
}

impl Lane {
    /// Runs a task for which nobody waits.
    pub fn detach(&self, future: impl Future<Output = ()> + Send + 'static) -> Result {
        let request = self.engine.lock().protocol.slots.allocate(None)?;
        request.run(async {
            future.await;
            Ok(Status::default())
        });
        request.free()
    }

    /// Says whether any task advanced.
    #[inline(always)]
    pub(super) fn poll_tasks(&self) -> bool {
        // Tasks run outside the lock, since they may call users' code.
        match self
            .tasks
            .try_lock()
            .filter(|tasks| !tasks.is_empty())
            .map(|mut tasks| std::mem::take(&mut *tasks))
        {
            Some(tasks) => self.poll_each(tasks),
            None => false,
        }
    }

    #[inline(never)]
    fn poll_each(&self, mut tasks: Vec<Task>) -> bool {
        let before = tasks.len();
        tasks.retain_mut(|task| !task.finishes());
        let advanced = &ADVANCED.0.0;
        let moved = advanced.load(Relaxed) || tasks.len() < before;
        if moved {
            advanced.store(false, Relaxed);
        }
        let mut stored = self.tasks.lock();
        tasks.append(&mut stored);
        *stored = tasks;
        moved
    }
}

/// Runs a future on the stack. It must wait with [`Waiting::InPlace`].
#[inline(always)]
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => unreachable!("only a task's waits return early"),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waiting {
    /// Under [`block_on`]: spinning at the innermost step reacts soonest.
    InPlace,
    InTask,
}

impl Waiting {
    /// How often to look at the one cache line that is awaited, before waiting in earnest.
    #[inline(always)]
    pub fn glances(self) -> usize {
        if self == Self::InPlace && !node().is_crowded() { 4000 } else { 0 }
    }

    #[inline(always)]
    pub fn until<T>(
        self,
        lane: &Lane,
        mut ready: impl FnMut() -> Option<T>,
    ) -> impl Future<Output = T> {
        poll_fn(
            #[inline(always)]
            move |context| {
                let mut waiter = Waiter::default();
                loop {
                    match (ready(), self) {
                        (Some(value), Self::InPlace) => return Poll::Ready(value),
                        (Some(value), Self::InTask) => {
                            context.waker().wake_by_ref();
                            return Poll::Ready(value);
                        }
                        (None, Self::InPlace) => waiter.round(Some(lane)),
                        (None, Self::InTask) => return Poll::Pending,
                    }
                }
            },
        )
    }
}

impl Request {
    /// Waits for a request of the library's own, and finishes it.
    #[inline(always)]
    pub async fn completion(self, waiting: Waiting, status: &mut Status) -> Result {
        waiting.until(self.lane(), || (!self.is_pending()).then_some(())).await;
        self.finish(status)
    }
}
