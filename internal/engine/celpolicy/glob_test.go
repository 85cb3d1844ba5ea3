package celpolicy

import "testing"

func TestImageGlob(t *testing.T) {
	for _, tt := range []struct {
		name, pattern, reference string
		want                     bool
	}{
		{"a star crosses slashes", "ghcr.io/*", "ghcr.io/shop/web:1", true},
		{"so does a question mark", "ghcr.io?web", "ghcr.io/web", true},
		{"alternatives", "{ghcr,quay}.io/*", "quay.io/web", true},
		{"a class", "*:v[0-9]", "web:v2", true},
		{"a negated class", "*:v[!0-9]", "web:v2", false},
		{"a caret negates nothing", "*:v[^2]", "web:v2", true},
		{"an escape", `web\*`, "web:1", false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if fits, err := compileImageGlob(tt.pattern); err != nil || fits(tt.reference) != tt.want {
				t.Errorf("%s on %s: want %v, with no error; got %v", tt.pattern, tt.reference, tt.want, err)
			}
		})
	}
	for _, malformed := range []string{"web:[0-9", "web:[a-z0-9]"} {
		if _, err := compileImageGlob(malformed); err == nil {
			t.Errorf("%s compiles", malformed)
		}
	}
}
