//! Asks the user through their client, which the protocol calls elicitation. The model has no part in the answer.
//!
//! Up to the protocol of 2025-11-25, the server sends a request and waits. From 2026-07-28 on, it ends the call with the
//! question, and the client repeats the call with the answer.

use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema,
    InputRequest, InputRequiredResult,
};
use rmcp::service::RequestContext;
use serde::Deserialize;
use skledger::{Digest, Result};

use super::usage;

const QUESTION_KEY: &str = "consent";

pub(super) enum Answer {
    Yes,
    No,
    /// Nobody could be asked, or the question was dismissed.
    Unanswered,
    /// This is to be the call's result.
    ComesWithARetry(InputRequiredResult),
}

impl From<ElicitResult> for Answer {
    fn from(result: ElicitResult) -> Self {
        match result.action {
            ElicitationAction::Accept => Self::Yes,
            ElicitationAction::Decline => Self::No,
            // An agent that runs without a person cancels every question.
            _ => Self::Unanswered,
        }
    }
}

fn can_ask(context: &RequestContext<RoleServer>) -> bool {
    context.client_capabilities().and_then(|client| client.elicitation).is_some_and(|modes| modes.supports_form())
}

/// `plan` is the fingerprint of what `message` describes.
pub(super) async fn ask(context: &RequestContext<RoleServer>, message: String, plan: Digest) -> Answer {
    if !can_ask(context) {
        return Answer::Unanswered;
    }
    // Without fields, the form is a plain yes or no.
    let requested_schema = ElicitationSchema::new(Default::default());
    let question = ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema };
    if context.protocol_version().is_some_and(|version| !version.has_initialize()) {
        let questions = [(QUESTION_KEY.into(), InputRequest::Elicitation(ElicitRequest::new(question)))];
        return Answer::ComesWithARetry(InputRequiredResult::new(Some(questions.into()), Some(plan.to_string())));
    }
    // A yes that comes after the call was cancelled must change nothing.
    match context.ct.run_until_cancelled(context.peer.create_elicitation(question)).await {
        Some(Ok(result)) => result.into(),
        Some(Err(_)) => Answer::Unanswered,
        None => Answer::Unanswered,
    }
}

/// If `call` is a retry: the fingerprint of the plan that the user was shown, and their answer.
pub(super) fn answer_in_retry(
    call: &CallToolRequestParams,
    context: &RequestContext<RoleServer>,
) -> Result<Option<(Digest, Answer)>> {
    let answer = call.input_responses.as_ref().and_then(|answers| answers.get(QUESTION_KEY));
    let (Some(plan), Some(answer), true) = (&call.request_state, answer, can_ask(context)) else { return Ok(None) };
    match (plan.parse(), ElicitResult::deserialize(answer)) {
        (Ok(plan), Ok(answer)) => Ok(Some((plan, answer.into()))),
        _ => Err(usage("the answer or the state of this retry cannot be read")),
    }
}
