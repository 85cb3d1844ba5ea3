package kube

import (
	"path"
	"strings"

	"github.com/kpol-dev/kpol/internal/value"
)

// PodSpecPath returns where a Pod, or a controller of Pods, keeps its pod spec.
func PodSpecPath(kind string) (value.Path, bool) {
	switch kind {
	case "Pod":
		return value.Path{"spec"}, true
	case "DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet":
		return value.Path{"spec", "template", "spec"}, true
	case "CronJob":
		return value.Path{"spec", "jobTemplate", "spec", "template", "spec"}, true
	}
	return nil, false
}

func podDefaults(typeName string) func(*draft) {
	switch typeName {
	case "core/v1.Pod":
		return inside("spec", defaultBarePodSpec)
	case "core/v1.PodSpec":
		return all(aliasServiceAccount, constants(fields{
			"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
			"securityContext": fields{}, "terminationGracePeriodSeconds": int64(30),
		}))
	case "core/v1.Container", "core/v1.EphemeralContainer":
		return func(container *draft) {
			container.fill("imagePullPolicy", pullPolicy(container.text("image")))
			container.fill("terminationMessagePath", "/dev/termination-log")
			container.fill("terminationMessagePolicy", "File")
		}
	case "core/v1.ContainerPort":
		return constants(fields{"protocol": "TCP"})
	case "core/v1.Probe":
		return constants(fields{
			"timeoutSeconds": int64(1), "periodSeconds": int64(10), "successThreshold": int64(1), "failureThreshold": int64(3),
		})
	case "core/v1.HTTPGetAction":
		return constants(fields{"path": "/", "scheme": "HTTP"})
	case "core/v1.GRPCAction":
		return constants(fields{"service": ""})
	case "core/v1.ObjectFieldSelector":
		return constants(fields{"apiVersion": "v1"})
	case "core/v1.FileKeySelector":
		return constants(fields{"optional": false})
	}
	return nil
}

func volumeDefaults(typeName string) func(*draft) {
	switch strings.TrimPrefix(typeName, "core/v1.") {
	case "Volume":
		return func(volume *draft) {
			for key, source := range volume.tree {
				if key != "name" && source != nil {
					return
				}
			}
			volume.set("emptyDir", fields{})
		}
	case "SecretVolumeSource", "ConfigMapVolumeSource", "DownwardAPIVolumeSource", "ProjectedVolumeSource":
		return constants(fields{"defaultMode": int64(0o644)})
	case "ServiceAccountTokenProjection":
		return constants(fields{"expirationSeconds": int64(3600)})
	case "HostPathVolumeSource":
		return constants(fields{"type": ""})
	case "ImageVolumeSource":
		return func(source *draft) { source.fill("pullPolicy", pullPolicy(source.text("reference"))) }
	case "ISCSIVolumeSource", "ISCSIPersistentVolumeSource":
		return constants(fields{"iscsiInterface": "default"})
	case "RBDVolumeSource", "RBDPersistentVolumeSource":
		return constants(fields{"pool": "rbd", "user": "admin", "keyring": "/etc/ceph/keyring"})
	case "AzureDiskVolumeSource":
		return constants(fields{"cachingMode": "ReadWrite", "fsType": "ext4", "readOnly": false, "kind": "Shared"})
	case "ScaleIOVolumeSource", "ScaleIOPersistentVolumeSource":
		return constants(fields{"storageMode": "ThinProvisioned", "fsType": "xfs"})
	}
	return nil
}

func pullPolicy(reference string) any {
	if strings.Contains(path.Base(reference), ":") && !strings.Contains(reference, ":latest") {
		return "IfNotPresent" // it has another tag or a digest, and parsing is slow
	}
	if image, err := ParseImage(reference); err == nil && image.Tag == "latest" {
		return "Always"
	}
	return "IfNotPresent"
}

// aliasServiceAccount keeps the deprecated field equal to the current one, which wins.
func aliasServiceAccount(spec *draft) {
	if spec.has("serviceAccount") {
		spec.fill("serviceAccountName", spec.tree["serviceAccount"])
	}
	if name := spec.text("serviceAccountName"); name != spec.text("serviceAccount") {
		spec.set("serviceAccount", name)
	}
}

// defaultBarePodSpec sets what a Pod gets and a pod template does not.
func defaultBarePodSpec(spec *draft) {
	spec.fill("enableServiceLinks", true)
	for _, list := range []string{"containers", "initContainers"} {
		spec.editItems(list, func(container *draft) {
			container.edit("resources", func(resources *draft) { resources.fillMap("requests", "limits") })
			if spec.tree["hostNetwork"] == true {
				container.editItems("ports", func(port *draft) {
					if port.has("containerPort") {
						port.fill("hostPort", port.tree["containerPort"])
					}
				})
			}
		})
	}
}
