package report

import (
	"io"

	"github.com/kpol-dev/kpol/internal/engine/rule"
)

// writeObjects masks nothing: its output is the cluster, fit to be a later run's state.
func writeObjects(w io.Writer, outcome *rule.Outcome, opts Options) error {
	return streamObjects(w, outcome.Objects, opts)
}
