package pattern

import (
	"strings"
	"testing"
)

func FuzzParseKey(f *testing.F) {
	for _, seed := range []string{"name", "(name)", " =(a) ", "X(a(b))", "()", "+(", "x(a)", "<(a)b", "^( )"} {
		f.Add(seed)
	}
	marks := map[Anchor]string{Conditional: "", Global: "<", Equality: "=", Existence: "^", Negation: "X", AddIfAbsent: "+"}
	f.Fuzz(func(t *testing.T, key string) {
		anchor, name := ParseKey(key)
		if anchor == Plain && name != key || anchor != Plain && marks[anchor]+"("+name+")" != strings.TrimSpace(key) {
			t.Errorf("ParseKey(%q) = %s, %q, which does not spell the key", key, anchor, name)
		}
		for want, mark := range marks {
			if anchor, name := ParseKey(mark + "(" + key + ")"); key != "" && (anchor != want || name != key) {
				t.Errorf("ParseKey(%q) = %s, %q, want %s", mark+"("+key+")", anchor, name, want)
			}
		}
	})
}

// FuzzLeaf checks the algebra of operands: or, and, not, and ranges.
func FuzzLeaf(f *testing.F) {
	for _, seed := range [][3]string{
		{"a*", "*b", "ab"},
		{">1", "<3", "2"},
		{"1Gi", "2Gi", "1500Mi"},
		{"30s", "1m", "45s"},
		{"-5", "-1", "-3"},
		{"1-5", "2!-4", "3"},
		{"!a", "?", ""},
		{"1e3", "1.5", "1k"},
		{">", "!", "<"},
		{"5", "1e-999999999", "1e999999999"},
	} {
		f.Add(seed[0], seed[1], seed[2])
	}
	f.Fuzz(func(t *testing.T, a, b, v string) {
		// A value that is spelt as the whole pattern matches whatever that says.
		if strings.ContainsAny(v, "|&!<>") || strings.Contains(strings.TrimPrefix(v, "-"), "-") || v != strings.Trim(v, " ") {
			return
		}
		matches := func(pattern string) bool { return new(CompileLeaf(pattern)).Matches(v) }
		expect := func(pattern string, want bool) {
			if got := matches(pattern); got != want {
				t.Errorf("%q on %q = %v, want %v", pattern, v, got, want)
			}
		}
		expect(a+" | "+b, matches(a) || matches(b))
		if !strings.Contains(a+b, "|") {
			expect(a+" & "+b, matches(a) && matches(b))
		}
		if a != "" && a == strings.TrimSpace(a) && !strings.ContainsAny(a, "|&!<>") && !IsRange(a) {
			expect("!"+a, !matches(a))
		}
		if low, _, high, ok := parseRange(a + "-" + b); ok && IsRange(a+"-"+b) {
			expect(low+"-"+high, matches(">="+low) && matches("<="+high))
			expect(low+"!-"+high, matches("<"+low) || matches(">"+high))
		}
	})
}
