package report

import (
	"io"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/report/events"
)

func writeEvents(w io.Writer, outcome *rule.Outcome, opts Options) error {
	return streamObjects(w, events.Of(outcome), opts)
}
