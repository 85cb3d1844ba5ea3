package render

import (
	"errors"
	"io"
	"io/fs"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// sandboxed guards the process-wide state that the libraries use, kyaml's OpenAPI schema included.
var sandboxed sync.Mutex

// sandbox runs library code that has no options for keeping quiet or offline. Kustomize
// prints deprecation notices, Helm logs values, and the configuration of a
// transformer, which a build may itself produce, can name a URL.
func sandbox(run func()) {
	sandboxed.Lock()
	defer sandboxed.Unlock()
	stderr, logs, transport := os.Stderr, log.Writer(), http.DefaultTransport
	defer func() {
		os.Stderr, http.DefaultTransport = stderr, transport
		log.SetOutput(logs)
	}()
	os.Stderr, http.DefaultTransport = nil, offline{} // a nil *os.File refuses writes
	log.SetOutput(io.Discard)
	run()
}

type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("it is remote, and kpol fetches nothing")
}

// buildFiles is the file system of one build. Kustomize builds with the two methods below.
type buildFiles struct {
	filesys.FileSystem // empty, and in memory
	*build
}

// CleanedAbs implements filesys.FileSystem.
func (f buildFiles) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	name = f.files.Canonical(name)
	info, err := f.files.Stat(name)
	switch {
	case err != nil:
		return "", "", err
	case info.IsDir():
		return filesys.ConfirmedDir(name), "", nil
	}
	return filesys.ConfirmedDir(filepath.Dir(name)), filepath.Base(name), nil
}

// ReadFile implements filesys.FileSystem. It never serves a kustomization as it was written.
func (f buildFiles) ReadFile(name string) ([]byte, error) {
	canonical := f.files.Canonical(name)
	if isKustomizationName(name) && !f.resources[canonical] {
		k := f.root
		if dir := f.files.Canonical(filepath.Dir(name)); dir != k.dir {
			k = f.kustomization(dir)
		}
		if _, err := f.files.Stat(name); k == nil || err != nil && k.file != canonical {
			return nil, fs.ErrNotExist
		}
		return f.specOf(k)
	}
	if data, replaced := f.replaced[canonical]; replaced {
		return data, nil
	}
	data, err := f.files.ReadFile(canonical)
	if err == nil {
		f.unit.reads[canonical] = true
	}
	return data, err
}
