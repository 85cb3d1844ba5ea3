package outcome

import "slices"

// Places says what a line about an object must name to tell it from its namesakes.
type Places struct{ severalClusters, severalRoots bool }

func placesOf(records []*Record) Places {
	p, first := Places{severalClusters: len(records) > 1}, ""
	for _, record := range records {
		for _, review := range slices.Concat(record.Reviews, record.Bystanders) {
			if root := review.Object.Root(); first == "" {
				first = root
			} else if root != "" && root != first {
				p.severalRoots = true
				return p
			}
		}
	}
	return p
}

// Where returns the words to add to an object's name: its root and its cluster, each if the run has several.
func (p Places) Where(root, cluster string) string {
	if p.severalRoots && root != "" {
		return " in " + root + p.On(cluster)
	}
	return p.On(cluster)
}

// On is Where for the cluster alone.
func (p Places) On(cluster string) string {
	if p.severalClusters && cluster != "" {
		return " on cluster " + cluster
	}
	return ""
}
