package report

import (
	"bufio"
	"errors"
	"io"

	yaml "go.yaml.in/yaml/v2"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/parallel"
)

// stream writes head, n pieces and tail. It renders the pieces in parallel,
// a batch at a time, so that a long output is never held whole.
func stream(w io.Writer, workers int, head string, n int, render func(buffer []byte, i int) []byte, tail string) error {
	out := bufio.NewWriterSize(w, 64<<10)
	_, _ = out.WriteString(head) // a bufio.Writer keeps its first error for Flush
	buffers := make([][]byte, min(n, 128))
	for start := 0; start < n; start += len(buffers) {
		batch := buffers[:min(len(buffers), n-start)]
		parallel.For(workers, len(batch), func(i int) { batch[i] = render(batch[i][:0], start+i) })
		for _, piece := range batch {
			if _, err := out.Write(piece); err != nil {
				return err
			}
		}
	}
	_, _ = out.WriteString(tail)
	return out.Flush()
}

// streamObjects writes objects as YAML documents.
func streamObjects(w io.Writer, objects []*kube.Object, opts Options) error {
	errs := make([]error, len(objects))
	err := stream(w, opts.Workers, "", len(objects), func(buffer []byte, i int) []byte {
		var text []byte
		text, errs[i] = yaml.Marshal(objects[i].Tree)
		return append(append(buffer, "---\n"...), text...)
	}, "")
	return errors.Join(err, errors.Join(errs...))
}
