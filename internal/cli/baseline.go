package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/pflag"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/outcome/baseline"
)

const defaultBaseline = ".kpol-baseline.yaml"

// baselineFlags say which violations are known already.
type baselineFlags struct {
	file  string
	write bool

	known *baseline.Baseline
}

func (f *baselineFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.file, "baseline", "", "count the violations that `FILE` lists as skip")
	flags.BoolVar(&f.write, "write-baseline", false, "write today's violations to the --baseline file (default "+defaultBaseline+")")
}

// prepare reads the baseline before any work is done.
func (f *baselineFlags) prepare() error {
	if f.write {
		f.file = cmp.Or(f.file, defaultBaseline)
	}
	if f.file == "" {
		return nil
	}
	data, err := os.ReadFile(f.file)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && f.write:
		f.known = baseline.New(f.file)
		return nil
	case missing:
		return fmt.Errorf("the baseline %s does not exist; make it with --write-baseline", f.file)
	case err != nil:
		return err
	}
	f.known, err = baseline.Parse(f.file, data)
	return err
}

// apply excuses the known violations of an outcome. A partial one covers only some of the manifests.
func (f *baselineFlags) apply(in *inputs, record *outcome.Record, partial bool) {
	if f.known == nil {
		return
	}
	partial = partial || in.problems.HasErrors()
	if f.write {
		added, removed := f.known.Update(record, partial)
		if err := f.known.Write(); err != nil {
			in.problems.Errorf(diag.InFile(f.file, 0), diag.CodeInput, "cannot write the baseline: %v", err)
			return
		}
		in.notes = append(in.notes, fmt.Sprintf("wrote %s: %d added, %d removed", f.file, added, removed))
	}
	stale := f.known.Stale(record, partial)
	in.problems.Join(stale)
	excused, denying := f.known.Excuse(record)
	note := fmt.Sprintf("baseline: %s counted as skip", diag.Count(excused, "known violation", "known violations"))
	if denying > 0 {
		note += fmt.Sprintf(", though a cluster denies for %d of them", denying)
	}
	if len(stale) > 0 {
		note += fmt.Sprintf("; %s, which --write-baseline removes", diag.Count(len(stale), "stale entry", "stale entries"))
	}
	in.notes = append(in.notes, note)
}
