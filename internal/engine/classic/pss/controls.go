package pss

import (
	"slices"
	"sync"

	"k8s.io/pod-security-admission/policy"
)

// control ties one of Kubernetes' checks to the name that policies use, and to
// the fields that it reads. In a field, * stands for each item or key.
type control struct {
	id         policy.CheckID
	name       string
	pod        []string // fields of the pod's spec
	container  []string // fields of each container
	required   string   // a field of the security context that a container must have
	annotated  bool     // annotations can break it too
	restricted bool
}

const (
	seccompType  = "securityContext.seccompProfile.type"
	appArmorType = "securityContext.appArmorProfile.type"
	hostProcess  = "securityContext.windowsOptions.hostProcess"
	runAsUser    = "securityContext.runAsUser"
	runAsNonRoot = "securityContext.runAsNonRoot"
	escalation   = "securityContext.allowPrivilegeEscalation"
	added        = "securityContext.capabilities.add"
	dropped      = "securityContext.capabilities.drop"
)

var controls = sync.OnceValue(func() []control {
	of := func(fields ...string) []string { return fields }
	seLinux := of("securityContext.seLinuxOptions.type", "securityContext.seLinuxOptions.user", "securityContext.seLinuxOptions.role")
	return []control{
		{id: "appArmorProfile", name: "AppArmor", pod: of(appArmorType), container: of(appArmorType), annotated: true},
		{id: "capabilities_baseline", name: "Capabilities", container: of(added)},
		{id: "hostNamespaces", name: "Host Namespaces", pod: of("hostNetwork", "hostPID", "hostIPC")},
		{id: "hostPathVolumes", name: "HostPath Volumes", pod: of("volumes.*.hostPath")},
		{id: "hostPorts", name: "Host Ports", container: of("ports.*.hostPort")},
		{id: "privileged", name: "Privileged Containers", container: of("securityContext.privileged")},
		{id: "procMount", name: "/proc Mount Type", container: of("securityContext.procMount")},
		{id: "seLinuxOptions", name: "SELinux", pod: seLinux, container: seLinux},
		{id: "seccompProfile_baseline", name: "Seccomp", pod: of(seccompType), container: of(seccompType), annotated: true},
		{id: "sysctls", name: "Sysctls", pod: of("securityContext.sysctls.*.name")},
		{id: "windowsHostProcess", name: "HostProcess", pod: of(hostProcess), container: of(hostProcess)},

		{restricted: true, id: "allowPrivilegeEscalation", name: "Privilege Escalation", container: of(escalation), required: escalation},
		{restricted: true, id: "capabilities_restricted", name: "Capabilities", container: of(dropped, added), required: dropped},
		{restricted: true, id: "restrictedVolumes", name: "Volume Types", pod: of("volumes.*.*")},
		{restricted: true, id: "runAsUser", name: "Running as Non-root user", pod: of(runAsUser), container: of(runAsUser)},
		{
			restricted: true, id: "runAsNonRoot", name: "Running as Non-root",
			pod: of(runAsNonRoot), container: of(runAsNonRoot), required: runAsNonRoot,
		},
		{
			restricted: true, id: "seccompProfile_restricted", name: "Seccomp",
			pod: of(seccompType), container: of(seccompType), required: seccompType,
		},
	}
})

// controlOf gives a check that Kyverno has no name for a control without fields, which nothing can exclude.
func controlOf(id policy.CheckID) control {
	if i := slices.IndexFunc(controls(), func(c control) bool { return c.id == id }); i >= 0 {
		return controls()[i]
	}
	return control{id: id}
}

// controlNamed returns the first control of that name, which is its baseline form if it has one.
func controlNamed(name string) (control, bool) {
	if i := slices.IndexFunc(controls(), func(c control) bool { return c.name == name }); i >= 0 {
		return controls()[i], true
	}
	return control{}, false
}

func restrictedOnly(name string) bool {
	c, _ := controlNamed(name)
	return c.restricted
}
