package pss

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/diag/decode"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
)

const hardened = `allowPrivilegeEscalation: false, runAsNonRoot: true, capabilities: {drop: [ALL]}`

func tree(t *testing.T, text string) map[string]any {
	t.Helper()
	var parsed map[string]any
	if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func compile(t *testing.T, text string) (*Check, diag.List) {
	t.Helper()
	var spec Spec
	if problems := decode.Strict(tree(t, text), &spec, diag.Pos{}); problems != nil {
		t.Fatal(problems.Err())
	}
	return Compile(spec)
}

func TestEval(t *testing.T) {
	const addFoo = `{controlName: Capabilities, images: ["nginx*"], values: [FOO, "BA?"],
		restrictedField: "spec.containers[*].securityContext.capabilities.add"}`
	for _, tt := range []struct {
		name, rule, spec string
		want             string // the field error list; empty for a pass
	}{
		{"a plain pod is baseline", `{level: baseline}`, `containers: [{name: a}]`, ""},
		{
			"only forbidden capabilities are named", `{level: baseline}`,
			`containers: [{name: a, securityContext: {capabilities: {add: [SYS_ADMIN, CHOWN, FOO]}}}]`,
			"[spec.containers[0].securityContext.capabilities.add is forbidden, forbidden values found: [FOO SYS_ADMIN]]",
		},
		{
			"only the offending item of a list is named", `{level: baseline}`,
			`initContainers: [{name: a}, {name: b, ports: [{hostPort: 0}, {hostPort: 80}]}]`,
			"[spec.initContainers[1].ports[1].hostPort is forbidden, forbidden values found: 80]",
		},
		{
			"safe sysctls are not named", `{level: baseline}`,
			`securityContext: {sysctls: [{name: kernel.shm_rmid_forced}, {name: a.b}]}`,
			"[spec.securityContext.sysctls[1].name is forbidden, forbidden values found: a.b]",
		},
		{
			"volume types", `{level: restricted}`, `volumes: [{name: a, emptyDir: {}}, {name: b, nfs: {path: /}}]`,
			"[spec.volumes[1].nfs: Forbidden]",
		},
		{
			"a container inherits the pod's profile", `{level: restricted}`,
			`securityContext: {seccompProfile: {type: RuntimeDefault}}, containers: [{name: a, securityContext: {` + hardened + `}}]`, "",
		},
		{
			"a missing profile is required", `{level: restricted}`, `containers: [{name: a, securityContext: {` + hardened + `}}]`,
			"[spec.containers[0].securityContext.seccompProfile.type: Required value]",
		},
		{
			"an exclusion by image and value", `{level: baseline, exclude: [` + addFoo + `]}`,
			`containers: [{name: a, image: "nginx:1", securityContext: {capabilities: {add: [FOO, BAR]}}}]`, "",
		},
		{
			"an exclusion must cover every value", `{level: baseline, exclude: [` + addFoo + `]}`,
			`containers: [{name: a, image: nginx, securityContext: {capabilities: {add: [FOO, QUX]}}}]`, "found: [FOO QUX]]",
		},
		{
			"an exclusion leaves other images alone", `{level: baseline, exclude: [` + addFoo + `]}`,
			`containers: [{name: a, image: redis, securityContext: {capabilities: {add: [FOO]}}}]`, "found: [FOO]]",
		},
		{
			"an exclusion by path",
			`{level: baseline, exclude: [{controlName: HostPath Volumes, restrictedField: "spec.volumes[*].hostPath", values: [/a]}]}`,
			`volumes: [{name: b, hostPath: {path: /b}}, {name: a, hostPath: {path: /a}}]`,
			"[spec.volumes[0].hostPath is forbidden, forbidden values found: /b]",
		},
		{
			"a pod's exclusion reaches the first container alone", `{level: restricted, exclude: [{controlName: Seccomp}]}`,
			`containers: [{name: a, securityContext: {` + hardened + `}}, {name: b, securityContext: {` + hardened + `}}]`,
			"[spec.containers[1].securityContext.seccompProfile.type: Required value]",
		},
		{"a check without fields still fails", `{level: baseline}`, `containers: [{name: a, livenessProbe: {tcpSocket: {host: h, port: 1}}}]`, "[]"},
		{"a version keeps its list of safe sysctls", `{level: baseline, version: v1.26}`, `securityContext: {sysctls: [{name: net.ipv4.ip_local_reserved_ports}]}`, "reserved_ports]"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			check, problems := compile(t, tt.rule)
			if problems != nil {
				t.Fatal(problems.Err())
			}
			got := check.Eval("r", kube.New(tree(t, `{kind: Pod, spec: {`+tt.spec+`}}`), nil), nil)
			if (got.Status == rule.Pass) != (tt.want == "") || tt.want != "" && !strings.HasSuffix(got.Message, tt.want+")") {
				t.Errorf("got %s: %s\nwant the list %s", got.Status, got.Message, tt.want)
			}
		})
	}
}

func TestControllerWithException(t *testing.T) {
	check, _ := compile(t, `{level: baseline, version: latest}`)
	job := kube.New(tree(t, `{kind: Job, spec: {template: {spec: {hostPID: true,
		containers: [{name: a, image: nginx, securityContext: {privileged: true}}]}}}}`), nil)
	namespaces, privileged := Exclusion{ControlName: "Host Namespaces"}, Exclusion{ControlName: "Privileged Containers", Images: []string{"*"}}

	got := check.Eval("r", job, []Exclusion{namespaces})
	if want := "spec.template.spec.containers[0].securityContext.privileged"; got.Status != rule.Fail || got.Detail.Path.String() != want {
		t.Errorf("partly excused: got %s at %s, want fail at %s", got.Status, got.Details().Path, want)
	}
	want := `[{"ID":"privileged","Name":"Privileged Containers","Images":["docker.io/nginx:latest"]}]`
	if got := got.Detail.Properties["controlsJSON"]; got != want {
		t.Errorf("controlsJSON = %s, want %s", got, want)
	}
	if got := check.Eval("r", job, []Exclusion{namespaces, privileged}); got.Cause != rule.CauseException {
		t.Errorf("fully excused: got %s: %s", got.Status, got.Message)
	}
}

func TestCompileRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`{exclude: [{controlName: Secomp}]}`:                        `did you mean "Seccomp"`,
		`{exclude: [{controlName: Capabilities}]}`:                  "needs images",
		`{exclude: [{controlName: Sysctls, images: [a]}]}`:          "takes no images",
		`{exclude: [{controlName: Sysctls, values: [a]}]}`:          "together",
		`{level: baseline, exclude: [{controlName: Volume Types}]}`: "has no control",
	} {
		if check, problems := compile(t, text); check != nil || !strings.Contains(problems.Err().Error(), want) {
			t.Errorf("Compile(%s) = %v, want %q", text, problems.Err(), want)
		}
	}
}
