package report

import (
	"io"

	"github.com/kpol-dev/kpol/internal/outcome"
)

// writeObjects masks nothing: its output is the cluster, fit to be a later run's state.
func writeObjects(w io.Writer, run *outcome.Outcome, opts Options) error {
	return streamObjects(w, run.Objects, opts)
}
