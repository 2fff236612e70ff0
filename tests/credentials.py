"""Made-up credentials, the places where people put them, and sentences that only talk of them.

The keys are drawn at run time, so that the repository holds nothing that a secret scanner would report.
"""

import re
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits

# In a shape, <h32> stands for 32 characters of alphabet h.
ALPHABETS = {
    "a": ascii_letters + digits,
    "b": ascii_letters + digits + "+/",
    "u": ascii_letters + digits + "-_",
    "c": ascii_uppercase + "234567",
    "d": digits,
    "h": digits + "abcdef",
    "l": ascii_lowercase,
    "m": ascii_letters,
    "p": ascii_letters + digits + "!@#%^*",
}
UUID = "<h8>-<h4>-<h4>-<h4>-<h12>"
RECOGNISABLE = {
    "OpenAI": "sk-proj-<u156>",
    "Anthropic": "sk-ant-api03-<u93>AA",
    "OpenRouter": "sk-or-v1-<h64>",
    "DeepSeek, DashScope": "sk-<h32>",
    "Moonshot": "sk-<a48>",
    "SiliconFlow": "sk-<l48>",
    "Zhipu": "<h32>.<a16>",
    "Baidu Qianfan": "bce-v3/ALTAK-<a21>/<h40>",
    "MiniMax, Supabase": "eyJ<u33>.eyJ<u300>.<u43>",
    "Alibaba Cloud": "LTAI<a20>",
    "Tencent Cloud": "AKID<a32>",
    "Volcengine": "AKLT<a43>",
    "AWS": "AKIA<c16>",
    "Google": "AIza<u35>",
    "GitHub": "ghp_<a36>",
    "GitHub, fine-grained": "github_pat_<a22>_<a59>",
    "GitLab": "glpat-<u20>",
    "Hugging Face": "hf_<m34>",
    "npm": "npm_<a36>",
    "PyPI": "pypi-AgE<u150>",
    "Slack": "xoxb-<d12>-<d13>-<a24>",
    "Stripe": "sk_live_<a24>",
    "SendGrid": "SG.<u22>.<u43>",
    "Groq": "gsk_<a52>",
    "xAI": "xai-<a80>",
    "LangSmith": "lsv2_pt_<h32>_<h10>",
}
# Only the words around these say that they are secrets.
PLAIN = {
    "AWS secret": "<b40>",
    "Azure storage": "<b86>==",
    "Azure OpenAI, WeChat, Amap, Gitee": "<h32>",
    "Alibaba Cloud secret": "<a30>",
    "Tencent Cloud secret, Feishu, Mistral": "<a32>",
    "Volcengine Ark": UUID,
    "DingTalk": "<u64>",
    "Cloudflare": "<u40>",
}
PASSWORDS = {
    "generated": "<p16>",
    "short": "<a10>",
    "word and number": "<l6><d3>",
    "word, symbol and year": "Q<l5>@20<d2>",
    "joined": "W<l5>_<d4>",
    "number": "<d8>",
}
WORD_PASSWORDS = {"one word": "sunflower", "several": "purple-monkey-dishwasher"}

KEY_PLACES = {
    "URLs": [
        "https://api.test/v1?access_token={}&page=2",
        "https://api.test/geo?city=1&key={}",
        "https://api.test/token?appid=7&secret={}",
    ],
    "env files": ["LLM_API_KEY={}", 'export APP_SECRET="{}"', "SERVICE_KEY={}\r\n", "$env:API_TOKEN = '{}'"],
    "JSON, YAML and code": [
        '{{"apiKey": "{}"}}',
        r'"{{\"client_secret\":\"{}\"}}"',
        "  access-key-secret: {}",
        'os.environ["API_KEY"] = "{}"',
        "<appSecret>{}</appSecret>",
    ],
    "commands": [
        'curl -H "Authorization: Bearer {}" localhost',
        "curl -H 'x-api-key: {}' localhost",
        "deploy --token {} --yes",
        'setx LLM_API_KEY "{}"',
    ],
    "English sentences": ["My token is {}. Keep it.", "**API key:** `{}`", "The secret for staging is {}"],
    "Chinese sentences": [
        "我的密钥是{}，别外传",
        "API Key 为 {}。",
        "令牌：{}",
        "把token换成{}再试",
        "秘钥{}请保存",
    ],
}
UNNAMED_PLACES = ["use {} now", "用这个{}试试", "{}"]
PASSWORD_PLACES = [
    "postgres://shop:{}@db:5432/shop",
    "DB_PASSWORD={}",
    "SMTP_PASS='{}'",
    '{{"password": "{}"}}',
    "Server=db;Uid=sa;Pwd={};",
    "mysql -u root -p{} shop",
    "curl -u ann:{} localhost",
    "psql --password {}",
    "CREATE USER shop IDENTIFIED BY '{}';",
    "The password is {}.",
    "数据库密码是{}，别告诉别人",
    "账号 admin 密码 {}",
    "密码改成了“{}”",
]
PROSE = """\
The password is argon2-hashed
The CSRF token is base64-encoded
The password is Argon2id.
The password is PBKDF2-HMAC-SHA256 with a salt
The password is 1Password-generated
The password is k8s-managed
The secret is AES-256-GCM encrypted
The secret is 32-bytes long
The token is HS256-signed, and the refresh token is RS256
The token is base64url
The secret is Base64Encoded, or base64encoded
The secret is Route53's
Send the token to server01
Never mail the password to ann@corp.com
Open http://localhost:3000?email=ann@corp.com
postgres://用户:密码@localhost/shop
The token is OAuth2-based
The API key is 40-character hex
The private key is ed25519
The private key is secp256k1
The secret is prod-db-2024 in the cluster
The token is JIRA-1234's subject
Password: 8-64 characters
password: varchar255
max_token=10000000
secret: /run/secrets/db_password_2
private_key: ~/.ssh/id_ed25519
The secret is config/prod2.yaml
password = settings.db2_password
apiKey: process.env.S3_API_KEY!,
password: $DB_PASSWORD_2
set PASSWORD=%DB_PASSWORD_2%
The token is GITHUB_TOKEN_2
API_KEY=your-api-key-here-123
OPENAI_API_KEY=sk-your-OpenAI-key-goes-here
Install sk-learn-pipeline-v2-helpers
Send Bearer your-oauth2-access-token-here
postgres://user:password@localhost/shop
postgres://postgres:postgres@localhost/shop
The file starts with -----BEGIN RSA PRIVATE KEY----- and must stay off the wiki
The cache key is 9fceb02d0ae598e95dc970b74767f19372d61af8
The primary key is 123e4567-e89b-12d3-a456-426614174000
{"key": "123e4567-e89b-12d3-a456-426614174000"}
docker login -p $REGISTRY_PASSWORD
密码是argon2id加密的
密码是SHA-256哈希后存的
密码是6-20位
令牌是base64-encoded的字符串
密钥是RSA-2048，每年换一次
密钥是AES256GCM加密的
token是HMAC-SHA256签名的
缓存key是9fceb02d0ae598e95dc970b74767f193
""".splitlines()


def made_up(shape, rng):
    return re.sub(
        r"<(\w)(\d+)>", lambda part: "".join(rng.choices(ALPHABETS[part[1]], k=int(part[2]))), shape
    )


def seeded(rng, samples):
    """By group: texts, each with the credential that it holds."""
    groups = {f"Keys in {name}": (RECOGNISABLE | PLAIN, places) for name, places in KEY_PLACES.items()} | {
        "Unnamed keys of a recognisable form": (RECOGNISABLE, UNNAMED_PLACES),
        "Unnamed keys of no such form": (PLAIN, UNNAMED_PLACES),
        "Passwords": (PASSWORDS, PASSWORD_PLACES),
        "Passwords of plain words": (WORD_PASSWORDS, PASSWORD_PLACES),
    }
    return {
        name: [
            (place.format(secret), secret)
            for place in places
            for shape in shapes.values()
            for secret in dict.fromkeys(made_up(shape, rng) for _ in range(samples))
        ]
        for name, (shapes, places) in groups.items()
    }


def leaks(secret, text):
    """Whether eight characters in a row of the secret are still there."""
    return any(secret[start : start + 8] in text for start in range(max(1, len(secret) - 7)))
