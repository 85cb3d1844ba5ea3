package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func newCommands() Commands {
	commands := Commands{"apply": pflag.NewFlagSet("", pflag.ContinueOnError), "test": pflag.NewFlagSet("", pflag.ContinueOnError)}
	commands["apply"].StringSlice("policy", nil, "`PATH`")
	commands["apply"].StringArray("exclude", nil, "`GLOB`")
	commands["apply"].Int("workers", 0, "")
	commands["test"].Int("workers", 0, "")
	return commands
}

func TestApply(t *testing.T) {
	for _, tt := range []struct{ name, file, text, command, args, want string }{
		{"one value or a list", "", "version: 1\npolicy: a,b\nexclude: [x, z]\nworkers: 2", "apply", "", `exclude=[x,z] policy=["a,b"] workers=2`},
		{"the command line wins", "", "version: 1\npolicy: a", "apply", "--policy=b", "policy=[b]"},
		{"a command's section wins", "", "version: 1\nworkers: 1\napply: {workers: 2}\ntest: {workers: 3}", "apply", "", "workers=2"},
		{"test takes only its section", "", "version: 1\nworkers: 1", "test", "", ""},
		{"paths are relative to the file", "ci/", "version: 1\npolicy: [a, '-']\nexclude: [x, z/*]", "apply", "", "exclude=[x,ci/z/*] policy=[ci/a,-]"},
		{"a byte-order mark and CRLF", "", "\ufeffversion: 1\r\nworkers: 2\r\n", "apply", "", "workers=2"},
		{"no version", "", "policy: a", "apply", "", `needs the line "version: 1"`},
		{"a later version", "", "version: 2", "apply", "", ":1:10: this kpol reads version 1, not 2"},
		{"a misspelt key", "", "version: 1\npolcy: a", "test", "", `:2:8: unknown setting "polcy"; did you mean "policy"?`},
		{"a repeated key", "", "version: 1\npolicy: a\npolicy: b", "apply", "", `:3: duplicate key "policy"`},
		{"a wrong type", "", "version: 1\nworkers: many", "apply", "", `workers must be of type int, not "many"`},
		{"a list for one value", "", "version: 1\nworkers: []", "apply", "", "takes one value"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			commands := newCommands()
			if err := commands[tt.command].Parse(strings.Fields(tt.args)); err != nil {
				t.Fatal(err)
			}
			err := Apply(tt.file+".kpol.yaml", []byte(tt.text), commands, tt.command)
			var set []string
			commands[tt.command].VisitAll(func(flag *pflag.Flag) {
				if flag.Changed {
					set = append(set, fmt.Sprintf("%s=%s", flag.Name, flag.Value))
				}
			})
			if got := strings.Join(set, " "); err == nil && got != tt.want || err != nil && (tt.want == "" || !strings.Contains(err.Error(), tt.want)) {
				t.Errorf("got %q, %v; want %q", got, err, tt.want)
			}
		})
	}
}

// FuzzApply wants a file never to override the command line, and each complaint to name the file.
func FuzzApply(f *testing.F) {
	for _, seed := range []string{
		"version: 1\npolicy: [a, b]\nworkers: 2\nexclude: z/*\n", "version: 1\napply: {workers: 0x10, policy: &p '-'}\ntest: {workers: *p}\n",
		"\ufeffversion: 1\r\nexclude: [[], {}, ~]\r\n", `{"version": "1", "apply": []}`, "- version: 1", "version: 1\n---\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		commands := newCommands()
		if err := commands["apply"].Parse([]string{"--workers=3"}); err != nil {
			t.Fatal(err)
		}
		if err := Apply("ci/kpol.yaml", data, commands, "apply"); err != nil && !strings.HasPrefix(err.Error(), "ci/kpol.yaml") {
			t.Errorf("%q gives %q, which does not name the file", data, err)
		}
		if workers, _ := commands["apply"].GetInt("workers"); workers != 3 {
			t.Errorf("%q overrides --workers with %d", data, workers)
		}
	})
}
