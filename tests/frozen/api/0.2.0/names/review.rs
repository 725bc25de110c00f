//! What 0.2.0 added to `ledger-review`.

use std::fmt::{Debug, Display};

use ledger_core::{Actor, Digest, EntryId};
use ledger_review::{
    CommandModel, Endpoint, Finding, Learned, Learner, Lock, Proposal, ProposedChange, Standing, Trust,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{any, output};

fn command_model_holds() {
    implement!(CommandModel => Debug);
}

fn endpoint_holds() {
    implement!(Endpoint => Debug);
}

fn finding_holds() {
    let _: Option<String> = any::<Finding>().outside_rule;
    let _: Option<Digest> = any::<Finding>().blob;
    let _: &str = Finding::rule_name(any::<&Finding>());
}

fn learned_holds() {
    let _: usize = any::<Learned>().proposed;
    let _: usize = any::<Learned>().saved;
    let _: usize = any::<Learned>().merged;
}

fn learner_holds() {
    implement!(Learner<'static> => Debug);
    let _: Option<f64> = any::<Learner<'_>>().merge_threshold;
    let _: Option<f64> = any::<Learner<'_>>().dedup_threshold;
}

fn lock_holds() {
    implement!(Lock => Clone + Debug + Eq + Send + Serialize + Sync);
    let _: String = any::<Lock>().root;
    let _: Option<String> = any::<Lock>().skill;
    let _: Vec<String> = any::<Lock>().except;
    let _: String = Lock::name(any::<&Lock>());
}

fn proposal_holds() {
    implement!(Proposal => Clone + Debug + DeserializeOwned + Send + Serialize + Sync);
    let _: String = any::<Proposal>().root;
    let _: String = any::<Proposal>().skill;
    let _: ProposedChange = any::<Proposal>().change;
    let _: Option<String> = any::<Proposal>().moved_to;
    let _: Actor = any::<Proposal>().actor;
    let _: Option<String> = any::<Proposal>().agent;
    let _: Option<String> = any::<Proposal>().session;
    let _: bool = any::<Proposal>().uncertain;
    let _: Vec<EntryId> = any::<Proposal>().entries;
    let _: String = Proposal::name(any::<&Proposal>());
}

fn proposed_change_holds() {
    implement!(ProposedChange => Copy + Debug + DeserializeOwned + Display + Eq + Send + Serialize + Sync);
    let _ = ProposedChange::Create;
    let _ = ProposedChange::Edit;
    let _ = ProposedChange::Move;
    let _ = ProposedChange::Delete;
}

fn standing_holds() {
    let _: bool = any::<Standing>().locked;
    let _: Option<Proposal> = any::<Standing>().proposal;
}

fn trust_holds() {
    implement!(Trust<'static> => Debug);
}
