package vars

import (
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// Builtins returns the names of the variables that every rule has.
func Builtins() []string {
	return []string{"request", "images", "serviceAccountName", "serviceAccountNamespace"}
}

func builtin(env *rule.Env, name string) (any, bool) {
	switch name {
	case "request":
		return requestVariable.Get(env), true
	case "images":
		images := imagesVariable.Get(env)
		return images, len(images) > 0
	case "serviceAccountName":
		_, account := env.User.ServiceAccount()
		return account, true
	case "serviceAccountNamespace":
		namespace, _ := env.User.ServiceAccount()
		return namespace, true
	}
	return nil, false
}

var requestVariable = &rule.Memo[map[string]any]{Compute: func(env *rule.Env) map[string]any {
	request := env.Tree()
	request["object"], request["oldObject"] = treeOrNull(env.Object), treeOrNull(env.Old)
	request["roles"], request["clusterRoles"] = nil, nil
	if user := env.User; user != nil && len(user.Roles) > 0 {
		request["roles"] = value.List(user.Roles)
	}
	if user := env.User; user != nil && len(user.ClusterRoles) > 0 {
		request["clusterRoles"] = value.List(user.ClusterRoles)
	}
	if _, ok := request["namespace"]; !ok {
		request["namespace"] = ""
	}
	return request
}}

func treeOrNull(object *kube.Object) any {
	if object == nil {
		return nil
	}
	return object.Tree()
}

var imagesVariable = &rule.Memo[map[string]any]{Compute: func(env *rule.Env) map[string]any {
	found, _ := PodImages(env.Subject()) // only the rules that verify images mind a malformed one
	return ImagesTree(found)
}}
