package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// progress shows on a terminal what a run is doing, once it has taken a second.
type progress struct {
	objects atomic.Int64 // 0 while reading
	// stop clears the line. It may be called again.
	stop func()
}

func startProgress(w io.Writer) *progress {
	p := &progress{stop: func() {}}
	if isTerminal(w) && os.Getenv("TERM") != "dumb" {
		done := make(chan struct{})
		var shown sync.WaitGroup
		shown.Go(func() { p.show(w, done) })
		p.stop = sync.OnceFunc(func() {
			close(done)
			shown.Wait()
		})
	}
	return p
}

func (p *progress) judging(objects int) { p.objects.Store(int64(objects)) }

func (p *progress) show(w io.Writer, done <-chan struct{}) {
	const clearLine = "\r\x1b[K"
	start, erase := time.Now(), ""
	for wait := time.Second; ; wait, erase = 200*time.Millisecond, clearLine {
		select {
		case <-done:
			fmt.Fprint(w, erase)
			return
		case <-time.After(wait):
		}
		stage := "reading and rendering"
		if n := p.objects.Load(); n > 0 {
			stage = fmt.Sprintf("judging %d objects", n)
		}
		fmt.Fprintf(w, "%s%s… %.1f s", clearLine, stage, time.Since(start).Seconds())
	}
}
