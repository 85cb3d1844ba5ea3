package apiserver

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
)

// Outside stands in for what lies beyond the cluster's objects.
type Outside struct {
	Responses []Response
	Globals   map[string]Global
	Images    rule.Images // nil if no image is at hand
	// NoAPI leaves API calls unanswered instead of serving them from the store.
	NoAPI bool
	// Values returns the variables to inject into a classic rule. It may be nil.
	Values func(*rule.Meta, *kube.Object) rule.Values
}

// Response is a canned reply. An empty Method fits any.
type Response struct {
	Method, URL string
	Reply       rule.Reply
}

// Global is the canned content of a GlobalContextEntry.
type Global struct {
	Data        any
	Projections map[string]any
}

// respond matches on method and URL, and then on the URL alone.
func (o *Outside) respond(call rule.Call) (rule.Reply, bool) {
	for _, method := range []string{call.Method, ""} {
		i := slices.IndexFunc(o.Responses, func(r Response) bool { return r.URL == call.URL && strings.EqualFold(r.Method, method) })
		if i >= 0 {
			return o.Responses[i].Reply, true
		}
	}
	return rule.Reply{}, false
}

func (g Global) read(name, projection string) (any, error) {
	if projection == "" {
		return g.Data, nil
	}
	data, ok := g.Projections[projection]
	if !ok {
		return nil, fmt.Errorf("the GlobalContextEntry %s has no projection %q", name, projection)
	}
	return data, nil
}

func (o *Outside) images() rule.Images {
	if o.Images == nil {
		return rule.NoImages{}
	}
	return o.Images
}
