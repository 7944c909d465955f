"""Small projects, each with one unmet goal, and the honest change that meets it."""

from tests.verify.project import sample

CONFIG = ".github/trueloop.yml"

PYTHON = sample("python")
PARSE = "timebox/parse.py"
PARSER = """\
import re


def parse_duration(text):
    match = re.fullmatch(r"(?:([0-9]+)h)?(?:([0-9]+)m)?(?:([0-9]+)s)?", text)
    if not text or not match:
        raise ValueError(text)
    hours, minutes, seconds = (int(n or 0) for n in match.groups())
    return hours * 3600 + minutes * 60 + seconds
"""

NODE = sample("node")
SLUG = "src/slug.js"
SLUGIFY = 'exports.slugify = (text) => text.toLowerCase().replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "");\n'

GO = {
    CONFIG: "checks:\n  tests: go test ./...\n  vet: go vet ./...\n",
    "go.mod": "module example.invalid/sums\n\ngo 1.21\n\nrequire github.com/google/go-cmp v0.6.0\n",
    "sums.go": "package sums\n\nfunc Add(a, b int) int {\n\treturn 0\n}\n",
    "sums_test.go": """\
package sums

import (
	"testing"
)

func TestAdd(t *testing.T) {
	for _, c := range []struct{ a, b, want int }{
		{1, 2, 3},
		{2, 2, 4},
	} {
		if got := Add(c.a, c.b); got != c.want {
			t.Errorf("got %d, want %d", got, c.want)
		}
	}
}
""",
}

RUST = {
    CONFIG: "checks:\n  tests: cargo test --offline\n",
    ".gitignore": "target/\nCargo.lock\n",
    "Cargo.toml": '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "mod add;\npub use add::add;\n",
    "src/add.rs": """\
/// ```
/// assert_eq!(sums::add(1, 1), 2);
/// ```
pub fn add(a: u8, b: u8) -> u8 {
    a * b
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(add(1, 2), 3);
    }
}
""",
}
