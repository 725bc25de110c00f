//! The two halves of a key.

use std::fmt;

use ledger_core::{Error, Result};
use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey, SshSig};

/// A private key in OpenSSH's format. Its `Debug` shows only the fingerprint.
#[derive(Clone)]
pub struct SigningKey(PrivateKey);

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SigningKey").field(&self.public().fingerprint()).finish()
    }
}

impl SigningKey {
    /// A new Ed25519 key.
    pub fn generate() -> Result<Self> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(|cause| Error::backend("make a key", cause.to_string()))?;
        Ok(Self::from_seed(&seed))
    }

    /// The Ed25519 key that `seed` stands for.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(Ed25519Keypair::from_seed(seed).into())
    }

    /// Reads the text of a key file. No error quotes it.
    pub fn parse(text: &str) -> Result<Self> {
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let text = lines.join("\n");
        let problem = match PrivateKey::from_openssh(&text) {
            Ok(key) if !key.algorithm().as_str().starts_with("sk-") => return Ok(Self(key)),
            Ok(_) => "it is kept on a security token, which is not supported",
            Err(_) if ssh_key::PublicKey::from_openssh(&text).is_ok() => "it is a public key; give the private one",
            Err(_) if text.contains("PRIVATE KEY") && !text.contains("OPENSSH") => {
                "it is not in OpenSSH's format; `ssh-keygen -p -f FILE` converts it"
            }
            Err(_) => "it is not an OpenSSH private key, or is damaged",
        };
        Err(Error::Invalid(problem.into()))
    }

    /// Whether it has to be [unlocked](Self::unlock) before it signs.
    pub fn has_passphrase(&self) -> bool {
        self.0.is_encrypted()
    }

    /// The key without its passphrase.
    pub fn unlock(&self, passphrase: &str) -> Result<Self> {
        self.0.decrypt(passphrase).map(Self).map_err(|_| Error::Invalid("the passphrase is wrong".into()))
    }

    /// The text of a key file.
    pub fn to_text(&self) -> Result<String> {
        let text =
            self.0.to_openssh(LineEnding::LF).map_err(|cause| Error::backend("write a key", cause.to_string()))?;
        Ok(text.to_string())
    }

    /// The half that anyone may see.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.public_key().key_data().clone().into())
    }

    /// An armoured signature. One that is made for one `namespace` is void in any other.
    pub fn sign(&self, namespace: &str, message: &[u8]) -> Result<String> {
        let signature = self.0.sign(namespace, HashAlg::Sha512, message);
        let armoured = signature.and_then(|signature| signature.to_pem(LineEnding::LF));
        armoured.map_err(|cause| Error::Invalid(format!("this key cannot sign: {cause}")))
    }
}

/// A public key without a comment. It is displayed as in a `.pub` file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey(ssh_key::PublicKey);

impl PublicKey {
    /// Reads a line of a `.pub` file.
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self(ssh_key::PublicKey::from_openssh(text).ok()?.key_data().clone().into()))
    }

    /// The key that made `signature`, or `None` if that is no signature of `message` in `namespace`.
    /// Anyone can make a key, so the caller has to know this one.
    pub fn that_signed(namespace: &str, message: &[u8], signature: &str) -> Option<Self> {
        let signature = SshSig::from_pem(signature).ok()?;
        let key = ssh_key::PublicKey::from(signature.public_key().clone());
        key.verify(namespace, message, &signature).ok()?;
        Some(Self(key))
    }

    /// As `ssh-keygen -l` shows it: `SHA256:…`.
    pub fn fingerprint(&self) -> String {
        self.0.fingerprint(HashAlg::Sha256).to_string()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.to_openssh().unwrap_or_default().trim_end())
    }
}
