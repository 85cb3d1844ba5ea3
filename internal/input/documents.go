package input

import (
	"io"
	"slices"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/value"
)

// Documents are the documents of one file, which need not be objects.
type Documents struct {
	Each []loader.Document
	// Cluster has no policies. It holds those of the documents that are objects, and the surroundings.
	Cluster  *Cluster
	Problems diag.List
}

// LoadDocuments reads a file, or "-", in place of the sources. With no file there is one empty document.
func LoadDocuments(opts Options, file string) (*Documents, error) {
	base, _, err := opts.Open()
	if err != nil {
		return nil, err
	}
	d := &Documents{Cluster: &Cluster{Options: base}}
	d.Each, d.Problems = readDocuments(file, opts.Stdin)
	state := loader.Load(opts.objects(), loader.Options{})
	d.Problems.Join(state.Diagnostics)
	assumed, err := opts.configure(&d.Cluster.Options, &d.Problems)
	if err != nil {
		return nil, err
	}
	d.Cluster.Options.Admission.NoDefaults, d.Cluster.Existing = opts.NoDefaults, slices.Concat(state.Objects, assumed)
	for _, doc := range d.Each {
		if o := kube.New(value.MapAt(doc.Tree), doc.Source); o.Kind != "" && o.Version != "" {
			d.Cluster.Existing = append(d.Cluster.Existing, o)
		}
	}
	return d, nil
}

func readDocuments(file string, stdin io.Reader) (docs []loader.Document, problems diag.List) {
	switch file {
	case "":
		return []loader.Document{{Tree: map[string]any{}}}, nil
	case "-":
		data, err := io.ReadAll(stdin)
		docs, problems = loader.ParseDocuments("stdin", data)
		problems.Add(diag.Pos{}, diag.CodeInput, err)
	default:
		docs, problems = loader.ReadDocuments(file)
	}
	if len(docs) == 0 && !problems.HasErrors() {
		problems.Errorf(diag.InFile(file, 0), diag.CodeInput, "the file holds no document")
	}
	return docs, problems
}
