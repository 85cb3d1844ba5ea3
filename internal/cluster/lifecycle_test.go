package cluster

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kpol-dev/kpol/internal/cluster/apiserver"
	"github.com/kpol-dev/kpol/internal/cluster/background"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/testkit/worldtest"
	"github.com/kpol-dev/kpol/internal/value"
)

func newCluster() *Cluster { return New(Options{Now: time.Date(2026, 1, 1, 0, 0, 30, 0, time.UTC)}) }

func one(tb testing.TB, format string, args ...any) []*kube.Object {
	tb.Helper()
	return worldtest.Parse(tb, fmt.Sprintf(format, args...))
}

func install(t *testing.T, c *Cluster, policies []*kube.Object) {
	t.Helper()
	if err := c.Install(policies).Err(); err != nil {
		t.Fatal(err)
	}
}

// generator makes the ConfigMap "made" for each ServiceAccount with the label go=yes.
func generator(t *testing.T, name, body string) []*kube.Object {
	t.Helper()
	return one(t, `{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: %s}, spec: {rules: [{name: r,
  match: {any: [{resources: {kinds: [ServiceAccount], selector: {matchLabels: {go: "yes"}}}}]},
  generate: {apiVersion: v1, kind: ConfigMap, name: %[1]s, namespace: "{{ request.namespace }}", %s}}]}}`, name, body)
}

func celGenerator(t *testing.T, name, evaluation, text string) []*kube.Object {
	t.Helper()
	return one(t, `{apiVersion: policies.kyverno.io/v1, kind: GeneratingPolicy, metadata: {name: %s}, spec: {evaluation: {%s},
  matchConditions: [{name: go, expression: "object.metadata.labels.go == 'yes'"}],
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts], operations: [CREATE, UPDATE]}]},
  generate: [{expression: "generator.Apply(object.metadata.namespace, [{'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'), 'metadata': dyn({'name': '%[1]s'}), 'data': dyn({'k': '%[3]s'})}])"}]}}`,
		name, evaluation, text)
}

func account(t *testing.T, namespace, label string) []*kube.Object {
	t.Helper()
	return one(t, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: sa, namespace: %s, labels: {go: %q}}}`, namespace, label)
}

func configMap(t *testing.T, namespace, name, text string) []*kube.Object {
	t.Helper()
	return one(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {k: %s}}`, name, namespace, text)
}

func TestLifeOfGeneratedObjects(t *testing.T) {
	made := kube.Key{Kind: "ConfigMap", Namespace: "shop", Name: "made"}
	remove := func(key kube.Key) func(*Cluster) {
		return func(c *Cluster) { c.Delete([]kube.Key{key}, apiserver.Cascade) }
	}
	apply := func(objects []*kube.Object) func(*Cluster) { return func(c *Cluster) { c.Apply(objects) } }
	const clone = "clone: {namespace: base, name: source}"
	forms := [][]*kube.Object{
		generator(t, "made", "data: {data: {k: one}}"),
		generator(t, "made", "synchronize: true, data: {data: {k: one}}"),
		generator(t, "made", "synchronize: true, orphanDownstreamOnPolicyDelete: true, data: {data: {k: one}}"),
		generator(t, "made", "synchronize: true, "+clone),
		celGenerator(t, "made", "synchronize: {enabled: true}", "one"),
	}
	for _, tt := range []struct {
		name  string
		event func(*Cluster)
		want  string // for each form above: the object's data, or - if it is gone
	}{
		{"trigger stops matching", apply(account(t, "shop", "no")), "one - - - -"},
		{"trigger deleted", remove(kube.Key{Kind: "ServiceAccount", Namespace: "shop", Name: "sa"}), "one - - - -"},
		{"downstream edited", apply(configMap(t, "shop", "made", "mine")), "mine one one one one"},
		{"downstream deleted", remove(made), "- one one one one"},
		{"source edited", apply(configMap(t, "base", "source", "two")), "one one one two one"},
		{"source deleted", remove(kube.Key{Kind: "ConfigMap", Namespace: "base", Name: "source"}), "one one one - one"},
		{"policy deleted", func(c *Cluster) { c.Install(nil) }, "one - one - -"},
		{"namespace deleted", remove(kube.NamespaceKey("shop")), "- - - - -"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var got []string
			for _, policy := range forms {
				c := newCluster()
				install(t, c, policy)
				c.Apply(slices.Concat(account(t, "shop", "yes"), configMap(t, "base", "source", "one"), []*kube.Object{kube.NewNamespace("shop")}))
				tt.event(c)
				if got = append(got, "-"); c.Get(made) != nil {
					got[len(got)-1] = value.StringAt(c.Get(made).Tree(), "data", "k")
				}
			}
			if strings.Join(got, " ") != tt.want {
				t.Errorf("got %v, want %s", got, tt.want)
			}
		})
	}
}

func TestFailedLookupDeletesNothing(t *testing.T) {
	c := newCluster()
	install(t, c, one(t, `{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}, spec: {rules: [{name: r,
  match: {resources: {kinds: [ServiceAccount]}}, context: [{name: cm, configMap: {namespace: base, name: switch}}],
  preconditions: [{key: "{{ cm.data.k }}", operator: Equals, value: up}],
  generate: {apiVersion: v1, kind: ConfigMap, name: made, namespace: shop, synchronize: true, data: {}}}]}}`))
	c.Apply(append(account(t, "shop", "a"), configMap(t, "base", "switch", "up")...))
	c.Delete([]kube.Key{{Kind: "ConfigMap", Namespace: "base", Name: "switch"}}, apiserver.Cascade)
	review := c.Apply(account(t, "shop", "b"))[0]
	if c.Get(kube.Key{Kind: "ConfigMap", Namespace: "shop", Name: "made"}) == nil || review.Results[0].Status != rule.Error {
		t.Errorf("the object is gone, or the result is no error: %+v", review.Results)
	}
}

func TestFailedRequestHidesNoOther(t *testing.T) {
	c := newCluster()
	install(t, c, append(generator(t, "a", "clone: {namespace: base, name: gone}"), generator(t, "b", "data: {}")...))
	c.Apply(account(t, "shop", "yes"))
	requests := c.Record().Requests
	if len(requests) != 2 || requests[0].State != outcome.RequestFailed || requests[0].Retries != 4 || requests[1].State != outcome.Completed {
		t.Errorf("got %+v", requests)
	}
}

func TestCleanupFollowsTheClock(t *testing.T) {
	c := newCluster()
	install(t, c, one(t, `{apiVersion: kyverno.io/v2, kind: ClusterCleanupPolicy, metadata: {name: p},
  spec: {schedule: "0 * * * *", match: {any: [{resources: {kinds: [ServiceAccount]}}]}}}`))
	owner := account(t, "shop", "yes")
	c.Apply(slices.Concat(owner,
		one(t, `{apiVersion: v1, kind: Secret, metadata: {name: owned, namespace: shop, ownerReferences: [{uid: %s}]}}`, owner[0].UID()),
		one(t, `{apiVersion: v1, kind: Secret, metadata: {name: brief, namespace: shop, labels: {cleanup.kyverno.io/ttl: 1d}}}`)))
	for _, step := range []struct {
		wait time.Duration
		left int
	}{{59 * time.Minute, 3}, {time.Minute, 1}, {22 * time.Hour, 1}, {time.Hour, 0}} {
		if c.Advance(step.wait); len(c.Objects()) != step.left {
			t.Fatalf("at %s: %v are left, want %d", c.Record().Now, c.Objects(), step.left)
		}
	}
}

// randomChange makes one change to the policies or the objects, and returns what a user deleted.
func randomChange(t *testing.T, random *rand.Rand, c *Cluster, policies map[string]*kube.Object) (deleted []kube.Key) {
	t.Helper()
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	namespace, name, flag := pick("a", "b"), pick("p", "q"), func() string { return pick("true", "false") }
	switch random.IntN(8) {
	case 0, 1:
		c.Apply(account(t, namespace, pick("yes", "yes", "no")))
		return nil
	case 2:
		c.Apply(configMap(t, namespace, pick("p", "q", "source", "bystander"), pick("one", "two")))
		return nil
	case 3:
		if objects := c.Objects(); len(objects) > 0 {
			deleted = []kube.Key{objects[random.IntN(len(objects))].Key}
			c.Delete(deleted, apiserver.Cascade)
		}
		return deleted
	case 4:
		delete(policies, name)
	case 5:
		policies[name] = celGenerator(t, name, "synchronize: {enabled: "+flag()+"}, generateExisting: {enabled: "+flag()+"}", pick("one", "two"))[0]
	default:
		policies[name] = generator(t, name, "synchronize: "+flag()+", generateExisting: "+flag()+", "+
			pick("data: {data: {k: one}}", "data: {data: {k: two}}", "clone: {namespace: a, name: source}"))[0]
	}
	c.Install(kube.Sort(slices.Collect(maps.Values(policies))))
	return nil
}

func TestRandomChangesSettle(t *testing.T) {
	deletions := 0
	for seed := range uint64(40) {
		random, c, policies := rand.New(rand.NewPCG(seed, 0)), newCluster(), map[string]*kube.Object{}
		for step := range 40 {
			before := c.Objects()
			byUser := randomChange(t, random, c, policies)
			record := c.Record()
			if slices.ContainsFunc(record.Requests, func(r *outcome.UpdateRequest) bool { return r.State == outcome.Pending }) {
				t.Fatalf("seed %d, step %d: a request is still pending", seed, step)
			}
			for _, o := range before {
				if c.Get(o.Key) != nil || slices.Contains(byUser, o.Key) {
					continue
				}
				if deletions++; !background.IsGenerated(o) {
					t.Fatalf("seed %d, step %d: %s was deleted, and kpol did not generate it", seed, step, o)
				}
			}
			// The same policies again, and a second drain, find nothing to do.
			c.Forget()
			c.Install(kube.Sort(slices.Collect(maps.Values(policies))))
			if c.Apply(nil); !slices.Equal(c.Objects(), record.Objects) || len(c.Record().Requests) > 0 {
				t.Fatalf("seed %d, step %d: a second drain did %+v", seed, step, c.Record().Changes)
			}
		}
	}
	if deletions == 0 {
		t.Error("no sequence made a controller delete anything")
	}
}
