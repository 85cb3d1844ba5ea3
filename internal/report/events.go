package report

import (
	"io"

	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/report/events"
)

func writeEvents(w io.Writer, run *outcome.Outcome, opts Options) error {
	return streamObjects(w, events.Of(&run.Record), opts)
}
