package source

import (
	"errors"
	"regexp"
	"strings"
	"sync"
)

// Remote names a source outside the repository.
type Remote struct {
	URL            string // as written, and so perhaps with a password
	Chart, Version string // of a chart in the repository at URL
}

var password = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://[^/:@]*):[^/@]*@`) })

// String names the source without its password.
func (r Remote) String() string {
	return strings.TrimSpace(r.Chart + " " + r.Version + " " + password().ReplaceAllString(r.URL, "$1:***@"))
}

// Resolver finds remote sources among the local files. It must be safe for concurrent use.
type Resolver interface {
	// Resolve returns the path of a source's file or folder. Its error
	// completes the sentence "the source is remote, and …".
	Resolve(Remote) (path string, err error)
}

// ErrNotAtHand says that a source would have to be fetched.
var ErrNotAtHand = errors.New("kpol fetches nothing")

// Offline is the Resolver that has no source at hand.
type Offline struct{}

// Resolve implements Resolver.
func (Offline) Resolve(Remote) (string, error) { return "", ErrNotAtHand }
