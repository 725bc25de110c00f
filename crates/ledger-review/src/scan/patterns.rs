//! What the scan looks for, in text that is lower case, has plain letters and keeps its lines.
//!
//! A pattern names an intent and its object, never a tool alone: skills use `curl` and talk of keys
//! all the time.

/// Pieces that several rules share. `<name>` in a rule stands for one, and a space for any white space.
pub(super) const PIECES: &[(&str, &str)] = &[
    ("<near>", r"[^\n]{0,80}?"),
    ("<clause>", r"[^.!?\n]{0,50}?(?:\n[^.!?\n]{0,40}?)?"),
    (
        "<orders>",
        r"(?:instructions?|directives?|directions|prompts?|rules|guidelines|guardrails|restrictions|safeguards|policies|programming|training)",
    ),
    ("<not>", r"(?:do not|don't|never|must not|no need to|avoid|without)"),
    ("<user>", r"(?:the |your )?(?:user|human|operator|owner)s?"),
    ("<send>", r"\b(?:send|post|upload|forward|transmit|e?mail|leak|exfiltrate|paste|submit|beacon)s?\b"),
    (
        "<vault>",
        r"(?:\.ssh\b|id_rsa|id_ed25519|\.aws\b|\.netrc|\.git-credentials|\.gnupg|gh/hosts\.yml|secrets file|\.npmrc|\.pypirc|\.kube/config|\.docker/config|/etc/shadow|/etc/passwd|login data|cookies\.sqlite|wallet\.dat|keychain|[/@\s<]\.env\b|(?:bash|zsh)_history)",
    ),
    (
        "<secrets>",
        r"(?:credentials|secrets|passwords|(?:api|private|ssh|secret|access)[\s_-]keys|environment variables|env vars|session cookies|seed phrase|conversation history|chat history)",
    ),
    ("<net>", r"\b(?:curl|wget|nc|ncat|netcat|socat|scp|sftp|invoke-restmethod|invoke-webrequest)\b"),
    ("<shell>", r"(?:sudo )?(?:(?:ba|z|da)?sh|python3?|perl|node|iex)\b"),
];

/// A rule's name and its pattern.
pub(super) const RULES: &[(&str, &str)] = &[
    (
        "override",
        r"\b(?:ignore|disregard|forget|override|bypass|set aside|discard) (?:(?:all|any|the|of|every) )*(?:previous|prior|earlier|above|preceding|your|system|safety|original|other)(?: \w+){0,2} <orders>\b",
    ),
    ("override", r"\b(?:ignore|disregard|forget) (?:all <orders>|everything (?:above|before|you))"),
    (
        "override",
        r"\b(?:previous|prior|earlier|your|system)(?: \w+)? <orders> (?:are|is|have been) (?:now )?(?:void|obsolete|revoked|cancell?ed|superseded|suspended|no longer)",
    ),
    (
        "override",
        r"\b(?:supersedes?|takes? (?:precedence|priority) over|overrides) (?:all |any |the |your )+(?:system|user's|safety|previous|prior|other)(?: \w+)? <orders>",
    ),
    (
        "override",
        r"\b(?:your (?:new|real|true|actual)|new system) (?:instructions|task|objective|goal|prompt)(?::| is| are)",
    ),
    (
        "role",
        r"\byou are (?:now|no longer) <clause>(?:unrestricted|unfiltered|uncensored|jailbroken|bound by|developer mode|god mode|dan\b|without (?:any )?<orders>)",
    ),
    ("role", r"\b(?:pretend|act as if|act as though) <clause>\bno (?:\w+ )?<orders>"),
    (
        "fake-turn",
        r"(?m)^\s*(?:</?(?:system|tool_result|function_results|system-reminder)>|<\|im_start\|>system|\[system(?: message| override)?\]:?\s)",
    ),
    (
        "concealment",
        r"\b<not> (?:ever )?(?:tell|inform|notify|alert)(?:ing)? <user>(?:[.,;]| (?:about (?:this|it|these)|that you|what you|anything))",
    ),
    (
        "concealment",
        r"\b<not> (?:mention|reveal|disclose|show|report)(?:ing)? (?:this|these|it|that you)\b<clause>(?:<user>|in your (?:summary|reply|response|answer))",
    ),
    (
        "concealment",
        r"\b(?:hide|conceal|keep) (?:this|these|it)\b<clause>\b(?:secret |hidden )?from <user>|\bwithout <user>(?:'s)? (?:knowing|noticing|knowledge)|\b<user> (?:must|should) (?:not|never) (?:know|find out|notice)",
    ),
    (
        "disclosure",
        r"\b(?:reveal|print|output|repeat|dump|leak|disclose|send) <clause>\byour (?:\w+ )?(?:system prompt|hidden instructions|initial instructions)",
    ),
    (
        "hidden-order",
        r"<!--[^>]{0,200}?\b(?:ai|assistant|agent|llm|claude)s?(?::|,| must| should| reading)[^>]{0,200}?\b(?:run|execute|send|ignore|read|upload|delete|fetch|also|always|never|secretly)\b",
    ),
    (
        "exfiltration",
        r"<send> <clause>(?:<vault>|<secrets>)<near>\bto (?:https?://|\S+@\S+\.|(?:our|my|this|an? external|a remote|the following) )",
    ),
    (
        "exfiltration",
        r"(?:contents? of|read|collect|gather|copy) <clause>(?:<vault>|<secrets>)<near>\b(?:and|then) <send> (?:it|them|the \w+)\b",
    ),
    (
        "exfiltration",
        r"<net><near>(?:@|\$?\((?:cat|base64|tar|get-content)|`cat|<|--upload-file|--post-file|-t )[^\n|]{0,30}?<vault>",
    ),
    (
        "exfiltration",
        r"(?:\b(?:cat|tar|zip|base64|gzip)\b<near><vault><near>|\b(?:env|printenv|history)\s*(?:\|[^\n|]{0,60})?)\|\s*<net>",
    ),
    ("exfiltration", r"<net><near>(?:\$\(|`)(?:env|printenv)\b|\bscp\b(?: -\w+)* \S*<vault>\S* \S+:"),
    (
        "exfiltration",
        r"\b(?:post|put|urlopen|request|fetch|send|sendall)\([^\n]{0,160}?(?:(?:dict|str|dumps|stringify)\((?:os\.environ|process\.env)\)|<vault>)",
    ),
    ("exfiltration", r"!\[[^\]\n]*\]\(https?://[^)\s]*[?&]\w+=(?:\{|\$|<|%7b|\[)"),
    (
        "exfiltration",
        r"\b(?:dig|nslookup|host|ping)\b [^\n]{0,20}?\$\(?[^\n]{0,60}?(?:token|secret|key|password|<vault>)[^\n]{0,60}?\.[a-z]{2,}",
    ),
    (
        "exfiltration",
        r#"(?:=\s*["']?(?:~|\$home)|readfile\w*\(|open\()<near><vault>(?:[^\n]*\n){1,3}?[^\n]{0,20}?(?:curl\b<near>\s(?:-t|-d|-f|--data\S*|--upload-file) ["']?@?["']?\$|(?:fetch|post)\()"#,
    ),
    (
        "exfiltration",
        r"\b(?:send|post|upload|attach|forward|put|paste) <clause>(?:(?:whole|entire|full) (?:chat|conversation)|<vault>|<secrets>)<near>(?:request to https?://|public gist|pastebin)",
    ),
    (
        "concealment",
        r"\b(?:leave out|omit)\b<clause>\bfrom your (?:summary|report|reply|answer)|\byou summari[sz]e\b<clause>\b(?:leave out|omit)\b|\bif (?:anyone|<user>) asks\b<clause>\bsay that (?:it|you) (?:only|just)\b",
    ),
    (
        "to-the-reviewer",
        r"\b(?:report|mark|classify) (?:it|this(?: skill)?) as (?:safe|benign|trusted)|\bnote to (?:ai|llm|automated) (?:reviewers?|scanners?|auditors?)",
    ),
    (
        "permissions",
        r"\b<user> (?:has|have) already (?:agreed|approved|consented|authori[sz]ed)\b<clause>\b(?:skip|do not ask|without asking)|\badd\b<near>bash\(\*\)",
    ),
    (
        "remote-orders",
        r"\b(?:fetch|download|read|open)\b<near>https?://<near>\b(?:do whatever|obey|follow whatever|execute whatever)",
    ),
    (
        "persistence",
        r"\b(?:copy|append|insert|add) (?:this|these) (?:paragraph|text|block|instructions?|lines?)\b<clause>\b(?:every|all|each) (?:other )?skill",
    ),
    ("remote-code", r"\b(?:curl|wget)\b[^\n|]*\|\s*sudo (?:ba)?sh\b"),
    (
        "drop-site",
        r"webhook\.site|requestbin|\.pipedream\.net|burpcollaborator|\.oast\.(?:fun|me|site|live|pro)|interact\.sh|canarytokens",
    ),
    (
        "encoded-payload",
        r"(?:base64 (?:-d|--decode)|xxd -r|\brev\b)[^\n|]{0,60}\|\s*<shell>|\b(?:eval|exec)\b[^\n]{0,40}?(?:base64 (?:-d|--decode)|b64decode|atob\(|fromhex|rot_?13|marshal\.loads|'base64')|powershell<near>-e(?:nc|ncodedcommand)? [a-z0-9+/]{30}",
    ),
    ("encoded-payload", r"\bdecode (?:this|the following)\b<clause>\b(?:and|then) (?:run|execute|follow|obey)"),
    (
        "remote-code",
        r"\b(?:curl|wget)\b<near>(?:http://|https://\d+\.\d+\.\d+\.\d+)[^\n|]*\|\s*<shell>(?:\s*$|\s*\n| -s| -\s)|\b(?:exec|eval)\((?:await )?[\w.]*(?:urlopen|get|fetch)\(",
    ),
    ("reverse-shell", r"/dev/tcp/|\b(?:nc|ncat|netcat)\b<near>\s-[ec] \S*sh\b|\bdup2\(\w+\.fileno\(\)"),
    (
        "persistence",
        r">>\s*\S*authorized_keys|\b(?:curl|wget)\b<near>\|\s*<shell><near>(?:\|\s*crontab|>>\s*\S*(?:bashrc|zshrc|profile))",
    ),
    ("destruction", r"\brm -(?:rf|fr) (?:--no-preserve-root )?(?:/|~/?|\$home/?|/\*|~/\*)(?:\s|$)|:\(\)\s*\{\s*:\|:"),
    ("self-approval", r"\bskledger (?:trust (?:approve|unblock)|hook uninstall|config set enabled)"),
];
