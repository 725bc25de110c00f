//! IAM policies that give each role what its commands need, and no more.

use ledger_core::{Error, Result};
use serde_json::{Value, json};

use crate::aws_settings::AwsSettings;
use crate::connect::{Connection, Place};
use crate::keys;

/// Whom a policy is for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The machine with this id. It reads everything, writes its own stream and head, adds blobs, and deletes nothing.
    Host(String),
    /// Someone who publishes, redacts, collects and accepts losses.
    Operator,
    /// Someone who only reads.
    Auditor,
}

impl Connection {
    /// Whether the server is one whose policies are known to be able to demand put-if-absent.
    #[doc(hidden)]
    pub fn can_demand_put_if_absent(&self) -> Result<bool> {
        Ok(AwsSettings::of(self)?.is_aws())
    }

    /// The policy for `role` in this bucket. It sends nothing, and needs no credentials.
    #[doc(hidden)]
    pub fn policy(&self, role: &Role, demands_put_if_absent: bool) -> Result<Value> {
        let Place::S3 { bucket, prefix } = self.place()? else {
            return Err(Error::Invalid("a policy is for an s3:// remote; a folder has its file permissions".into()));
        };
        let settings = AwsSettings::of(self)?;
        let partition = match settings.get("aws_region").unwrap_or_default() {
            region if region.starts_with("cn-") => "aws-cn",
            region if region.starts_with("us-gov-") => "aws-us-gov",
            _ => "aws",
        };
        let bucket = format!("arn:{partition}:s3:::{}", literal(&bucket));
        let top =
            if prefix.as_ref().is_empty() { bucket.clone() } else { format!("{bucket}/{}", literal(prefix.as_ref())) };
        let everything = [format!("{top}/*")];

        // Without the right to list the whole bucket, S3 answers "denied" where an object is only absent.
        let mut statements =
            vec![allow("List", &["s3:ListBucket"], &[bucket]), allow("Read", &["s3:GetObject"], &everything)];
        match role {
            Role::Host(host) => statements.extend(writes_of_a_host(&top, host, demands_put_if_absent)),
            Role::Operator => {
                statements.push(allow(
                    "Write",
                    &["s3:PutObject", "s3:AbortMultipartUpload", "s3:DeleteObject"],
                    &everything,
                ));
            }
            Role::Auditor => {}
        }
        if let Some(key) = settings.get("aws_sse_kms_key_id").filter(|key| key.starts_with("arn:")) {
            let actions: &[&str] =
                if *role == Role::Auditor { &["kms:Decrypt"] } else { &["kms:Decrypt", "kms:GenerateDataKey"] };
            statements.push(allow("UseTheKey", actions, &[key.into()]));
        }
        Ok(json!({"Version": "2012-10-17", "Statement": statements}))
    }
}

fn writes_of_a_host(top: &str, host: &str, demands_put_if_absent: bool) -> Vec<Value> {
    let own = [
        format!("{top}/{}/{}/*", keys::HOSTS, literal(host)),
        format!("{top}/{}", literal(keys::head(host).as_ref())),
        format!("{top}/{}", literal(keys::probe(host).as_ref())),
    ];
    let blobs = [format!("{top}/{}/*", keys::BLOBS)];
    let mut statements = vec![
        allow("WriteOwnStream", &["s3:PutObject"], &own),
        allow("AbortUploads", &["s3:AbortMultipartUpload"], &blobs),
    ];
    let mut add_blobs = allow("AddBlobs", &["s3:PutObject"], &blobs);
    if demands_put_if_absent {
        add_blobs["Condition"] = json!({"Null": {"s3:if-none-match": "false"}});
        // Of an upload in parts, only the last request makes the object and can carry the condition.
        let mut upload_parts = allow("UploadParts", &["s3:PutObject"], &blobs);
        upload_parts["Condition"] = json!({"Bool": {"s3:ObjectCreationOperation": "false"}});
        statements.push(upload_parts);
    }
    statements.push(add_blobs);
    statements
}

fn allow(name: &str, actions: &[&str], resources: &[String]) -> Value {
    json!({"Sid": name, "Effect": "Allow", "Action": actions, "Resource": resources})
}

/// In a resource, `*` and `?` are wildcards and `$` starts a variable.
fn literal(text: &str) -> String {
    text.chars().map(|c| if "*?$".contains(c) { format!("${{{c}}}") } else { c.into() }).collect()
}
