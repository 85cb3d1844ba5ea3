package classic

import "testing"

func TestExistingOf(t *testing.T) {
	const (
		asks      = "generate: {generateExisting: true}"
		wild      = "match: {resources: {kinds: [Pod], selector: {matchLabels: {a: '*'}}}}, "
		onTargets = "mutate: {targets: [{kind: Pod}], mutateExistingOnPolicyUpdate: true}"
	)
	for text, want := range map[string]Existing{
		clusterPolicy("", "generate: {}"):                                                NotAsked,
		clusterPolicy("generateExisting: true, ", denyAll):                               NotAsked,
		clusterPolicy("generateExisting: true, ", "generate: {generateExisting: false}"): NotAsked,
		clusterPolicy("generateExisting: true, ", "generate: {}"):                        RunsOnExisting,
		clusterPolicy("", wild+onTargets):                                                RunsOnExisting,
		clusterPolicy("", wild+asks):                                                     WildcardSelector,
		clusterPolicy("", asks, "validate: {message: '{{ request.userInfo }}'}"):         PolicyReadsUser,
	} {
		policy := parsePolicy(t, text)
		if got := ExistingOf(policy, policy.Rules[0]); got != want {
			t.Errorf("ExistingOf(%s) = %d, want %d", text, got, want)
		}
	}
}
