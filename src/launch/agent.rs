//! `mpiexec` on a job's other hosts: it hands orders to its crew, and the crew's reports back.

use std::os::fd::AsFd;
use std::{env, io};

use super::crew::Crew;
use super::guard::Guard;
use super::link::Link;
use super::protocol::{Order, Plan, Report};
use super::{Failure, signals};
use crate::error::{Doing, Result};
use crate::settings;

pub fn run(guard: Guard) -> Result<u8, Failure> {
    guard.step_aside();
    signals::set_action(&signals::FROM_KEYS, libc::SIG_DFL);
    let patience = settings::NETWORK_TIMEOUT.value()?;
    let connect = || {
        let input = io::stdin().as_fd().try_clone_to_owned()?;
        Link::new(input, Some(io::stdout().as_fd().try_clone_to_owned()?), patience)
    };
    let (mut parent, mut crew) = (connect().doing("reach mpiexec")?, Crew::new(guard, true)?);
    // Nobody is left to tell why we stop.
    Ok(serve(&mut parent, &mut crew).inspect_err(|_| crew.abandon()).is_err().into())
}

fn serve(parent: &mut Link, crew: &mut Crew) -> Result {
    let mut has_had_a_plan = false;
    while !crew.has_finished() {
        let caught = crew.wait(parent.interests(), Some(parent.next_beat))?;
        crate::ensure!(!crew.guard.is_gone(), Other, "the agent was killed");
        // The keyboard's signals are for the job's process, which sends them on as orders.
        if let Some(caught) = caught.filter(|it| it.is_ending() && !it.from_keyboard) {
            let failure = signals::interruption(caught.signal).on(&crew.host);
            crew.reports.push(Report::Failed(failure));
        }
        crew.reports.drain(..).for_each(|report| parent.send(&report));
        for order in parent.exchange()? {
            if let Order::Start(plan) = &order
                && !std::mem::replace(&mut has_had_a_plan, true)
            {
                settle_in(plan, crew);
                parent.patience = settings::NETWORK_TIMEOUT.value()?;
            }
            crew.obey(order);
        }
    }
    crew.reports.drain(..).chain([Report::Farewell]).for_each(|report| parent.send(&report));
    while !parent.is_flushed() {
        crew.wait(parent.interests(), Some(parent.next_beat))?;
        if parent.exchange::<Order>().is_err() {
            break;
        }
    }
    Ok(())
}

fn settle_in(plan: &Plan, crew: &mut Crew) {
    crew.host = plan.shares.first().map(|share| share.host.clone()).unwrap_or_default();
    for (name, value) in &plan.customs.variables {
        // SAFETY: the process has one thread.
        unsafe { env::set_var(name, value) };
    }
}
