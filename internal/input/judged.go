package input

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/value"
)

// judged is what a commit affects in one cluster.
type judged struct {
	// shown says of each manifest whether its results are reported.
	shown map[kube.Copy]bool
	// hasReaders says that some are affected only by what admission reads for them.
	hasReaders bool
	// reach fits all of those, built or not, and their neighbours, which admission is likely to ask for.
	reach []cluster.Query
	// shares holds the parts of quotas on which affected objects draw.
	shares map[share]bool
	// triggers holds, for what Kyverno generated, the object that it did so for.
	triggers map[kube.Copy]kube.Copy
}

// spread follows a change from object to object.
type spread struct {
	*judged
	policies lookups
	catalog  *kube.Catalog
	objects  []*kube.Object // the manifests, and what Kyverno wrote

	written   map[kube.Copy][]*kube.Object // by trigger
	namesakes map[kube.Key][]*kube.Object  // of the manifests
	generated map[kube.Key][]*kube.Object
	// reviews holds those of each record.
	reviews   []map[kube.Key][]*rule.Review
	crowded   []*rule.Review // those that fail for want of room in a quota
	mutations []rule.Rule
}

// judge returns what changed objects affect. Until the part has been played, it knows nothing of what policies do.
func (p *part) judge(changed []*kube.Object, gained map[kube.Copy]bool) *judged {
	blank, isChanged := cluster.New(p.whole.Options), copiesOf(changed)
	s := &spread{
		judged:   &judged{shown: map[kube.Copy]bool{}, shares: map[share]bool{}, triggers: map[kube.Copy]kube.Copy{}},
		policies: p.lookups, catalog: blank.Catalog(), objects: slices.Clip(p.placed),
		written: map[kube.Copy][]*kube.Object{}, namesakes: map[kube.Key][]*kube.Object{}, generated: map[kube.Key][]*kube.Object{},
	}
	for _, o := range p.placed {
		s.shown[o.Copy()], s.namesakes[o.Key] = false, append(s.namesakes[o.Key], o)
	}
	for _, record := range p.records {
		s.learn(record)
	}

	// Roots that the commit has only just made rivals could see each other until now.
	apart := p.whole.rivalry(kube.Filter(p.whole.Manifests, func(o *kube.Object) bool { return !gained[o.Copy()] }))
	byRoot := map[string][]*kube.Object{}
	for _, o := range slices.Concat(p.earlier, kube.Filter(p.placed, func(o *kube.Object) bool { return isChanged[o.Copy()] })) {
		root := ""
		if apart != nil {
			root = o.Root()
		}
		byRoot[root] = append(byRoot[root], blank.Place(o))
	}
	for _, origins := range byRoot {
		s.from(origins, func(o *kube.Object) bool { return apart == nil || !apart(origins[0], o) })
	}
	for _, review := range s.crowded {
		if s.shares[shareOf(review.Object)] {
			s.show(review.Object)
		}
	}
	return s.judged
}

func (s *spread) learn(record *outcome.Record) {
	for _, policy := range record.Policies {
		s.mutations = append(s.mutations, slices.DeleteFunc(slices.Clone(policy.Rules), func(r rule.Rule) bool { return r.Meta().Phase >= rule.Validate })...)
	}
	reviews := map[kube.Key][]*rule.Review{}
	s.reviews = append(s.reviews, reviews)
	for _, review := range record.Reviews {
		o := review.Object
		if slices.ContainsFunc(review.Results, func(r rule.Result) bool { return r.Crowded }) {
			s.crowded = append(s.crowded, review)
		}
		if reviews[o.Key] = append(reviews[o.Key], review); review.Trigger == nil {
			continue
		}
		trigger := review.Trigger.Copy()
		s.written[trigger] = append(append(s.written[trigger], o), s.namesakes[o.Key]...)
		_, isManifest := s.shown[o.Copy()]
		if _, known := s.triggers[o.Copy()]; !isManifest && !known && s.ownerOf(trigger) != o.Copy() {
			s.triggers[o.Copy()], s.objects = trigger, append(s.objects, o)
			s.generated[o.Key] = append(s.generated[o.Key], o)
		}
	}
}

// from follows the change of some objects through those that can see them.
func (s *spread) from(origins []*kube.Object, sees func(*kube.Object) bool) {
	unread, reached, isOrigin := kube.Filter(s.objects, sees), map[kube.Copy]bool{}, copiesOf(origins)
	for queue := slices.Clone(origins); len(queue) > 0; queue = queue[1:] {
		o := queue[0]
		if reached[o.Copy()] {
			continue
		}
		reached[o.Copy()], s.shares[shareOf(o)] = true, true
		s.show(o)
		queue = append(queue, kube.Filter(slices.Concat(s.written[o.Copy()], s.generated[o.Key]), sees)...)
		if !isOrigin[o.Copy()] && !s.mayLookDifferent(o) {
			continue
		}
		if readers := s.readersOf(o); readers.include != nil {
			s.reach = append(s.reach, readers.among)
			unread = slices.DeleteFunc(unread, func(reader *kube.Object) (reads bool) {
				if reads = readers.include(reader); reads {
					queue, s.hasReaders = append(queue, reader), s.hasReaders || !isOrigin[reader.Copy()]
				}
				return reads
			})
		}
	}
}

func (s *spread) readersOf(o *kube.Object) readers {
	if _, isGenerated := s.triggers[o.Copy()]; isGenerated {
		return readersOf(o, s.policies.afterManifests(o), s.catalog)
	}
	return readersOf(o, s.policies, s.catalog)
}

// mayLookDifferent reports whether lookups may find an object that no file changes in another form than before, or not at all.
func (s *spread) mayLookDifferent(o *kube.Object) bool {
	if len(s.reviews) > 1 {
		return !slices.EqualFunc(s.reviews[0][o.Key], s.reviews[1][o.Key], func(today, earlier *rule.Review) bool {
			return today.Denied() == earlier.Denied() && value.Equal(today.Object.Tree(), earlier.Object.Tree())
		})
	}
	kind := s.catalog.Kind(o.GVK())
	return len(s.reviews) > 0 && (slices.ContainsFunc(s.reviews[0][o.Key], func(r *rule.Review) bool { return r.Denied() || r.Author != nil }) ||
		slices.ContainsFunc(s.mutations, func(r rule.Rule) bool { return r.Selects(kind, "") }))
}

// show has the results reported of a manifest, or of the one for which an object was generated.
func (j *judged) show(o *kube.Object) {
	owner := j.ownerOf(o.Copy())
	if _, isManifest := j.shown[owner]; isManifest {
		j.shown[owner] = true
	}
	if home := homeOf(o); home != "" {
		j.reach = append(j.reach, cluster.Query{Namespace: home})
	} else {
		j.reach = append(j.reach, cluster.Query{Kind: o.Kind})
	}
}

func (j *judged) ownerOf(o kube.Copy) kube.Copy {
	if trigger, isGenerated := j.triggers[o]; isGenerated {
		return j.ownerOf(trigger)
	}
	return o
}

func (j *judged) hides(o *kube.Object) bool {
	shown, isManifest := j.shown[j.ownerOf(o.Copy())]
	return isManifest && !shown
}

// cutDown takes out of a record what happened to, and because of, the manifests that are not shown.
// It leaves the warnings of a full quota of which an affected object may have taken a part.
func (j *judged) cutDown(record *outcome.Record) {
	record.Reviews = slices.DeleteFunc(record.Reviews, func(review *rule.Review) bool {
		if !j.hides(review.Object) {
			return false
		}
		review.Warnings = slices.DeleteFunc(review.Warnings, func(w rule.Result) bool { return !w.Crowded || !j.shares[shareOf(review.Object)] })
		if len(review.Warnings) > 0 {
			record.Bystanders = append(record.Bystanders, review)
		}
		return true
	})
	record.Changes = slices.DeleteFunc(record.Changes, func(change outcome.Change) bool { return j.hides(change.Subject()) })
	record.Requests = slices.DeleteFunc(record.Requests, func(request *outcome.UpdateRequest) bool {
		return !slices.ContainsFunc(request.Jobs, func(job outcome.Job) bool { return !j.hides(job.Trigger) })
	})
}
