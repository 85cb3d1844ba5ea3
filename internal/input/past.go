package input

import (
	"context"
	"slices"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader/gitrev"
	"github.com/kpol-dev/kpol/internal/loader/render"
	"github.com/kpol-dev/kpol/internal/loader/render/unit"
)

// Deleted returns the files that the commit in the making deletes or, given two revisions, that the second's branch does.
func Deleted(ctx context.Context, from, to string) ([]string, error) {
	return gitrev.Deleted(ctx, from, to)
}

// past is what today's files cannot show of a commit, and git can.
type past struct {
	// lost holds the objects that the commit's files gave, and no longer do.
	lost []*kube.Object
	// replaced holds the earlier forms of their other objects.
	replaced []*kube.Object
	// gained holds the objects that an affected root has now, and did not have.
	gained map[kube.Copy]bool
	// freed holds the canonical files that were part of an affected root, and now stand alone.
	freed map[string]bool
	// deployers holds the objects that had a controller build something of the commit's files.
	deployers map[string]bool
	// unexplained holds the deleted paths that git does not show.
	unexplained []string
}

// pastOf renders what a commit affects as it was before.
func (r *reading) pastOf(opts Options, change *render.Change) past {
	today := r.repository.Resources.Units
	affected := slices.DeleteFunc(slices.Clone(today), func(u *unit.Unit) bool { return !change.Affects(u) })
	// What is not built any longer reads nothing, so only the whole past shows whether it has lost its folder.
	mayStrand := change.Deletes([]string{"."}) && slices.ContainsFunc(today, isUnbuilt)
	if len(affected) == 0 && !change.Touches(opts.Resources) && !mayStrand {
		return past{}
	}
	var earlier []*unit.Unit
	unexplained := change.Deleted(opts.Resources)
	revisions, _ := gitrev.Before(context.Background(), opts.Commit.Paths) // kpol also runs without git
	for _, revision := range revisions {
		tree, err := gitrev.Open(context.Background(), revision)
		if err != nil {
			continue
		}
		if units, err := r.renderEarlier(tree, opts, change, affected, mayStrand); err == nil {
			earlier = append(earlier, units...)
			unexplained = slices.DeleteFunc(unexplained, func(file string) bool {
				_, err := tree.Stat(file)
				return err == nil
			})
		}
		_ = tree.Close() // it was only read
	}
	p := compareUnits(earlier, today, affected)
	p.unexplained = unexplained
	return p
}

// renderEarlier returns the units that a commit affected, as they were.
func (r *reading) renderEarlier(tree *gitrev.Tree, opts Options, change *render.Change, affected []*unit.Unit, needsAll bool) ([]*unit.Unit, error) {
	sources, files := opts.Sources, revision{files: opts.newLoader(tree), today: r.repository.store}
	sources.Policies, sources.Exceptions, sources.Fetch = nil, nil, false
	tree.FillIn(files.today.Folders())
	// A plain file or a root that no controller deploys can be rendered without the rest.
	whole, part := sources.Resources, change.Deleted(opts.Resources)
	for _, u := range affected {
		part = append(part, u.Path)
	}
	scopes := [][]string{part, whole}
	if needsAll || len(part) == 0 || slices.ContainsFunc(affected, isDeployed) {
		scopes = scopes[1:]
	}
	var units []*unit.Unit
	for _, sources.Resources = range scopes {
		earlier, err := files.render(opts.Runtime, sources, r.state)
		if err != nil {
			return nil, err
		}
		then := earlier.Change(opts.Commit.Paths)
		if units = slices.DeleteFunc(earlier.Resources.Units, func(u *unit.Unit) bool { return !then.Affects(u) }); !slices.ContainsFunc(units, isDeployed) {
			break
		}
	}
	return units, nil
}

func isDeployed(u *unit.Unit) bool { return u.Deployer != "" }

func isUnbuilt(u *unit.Unit) bool {
	return isDeployed(u) && len(u.Objects) == 0 && len(u.Diagnostics) > 0
}

// affects reports whether the commit affects a unit, though that reads none of its files today.
func (p past) affects(u *unit.Unit) bool {
	return p.freed[u.Definition] || isUnbuilt(u) && p.deployers[u.Deployer]
}

func compareUnits(earlier, today, affected []*unit.Unit) past {
	type placed struct {
		kube.Key
		unit string
	}
	p, remains := past{gained: gainedBy(affected, earlier), freed: map[string]bool{}, deployers: map[string]bool{}}, map[placed]bool{}
	for _, u := range today {
		for _, o := range u.Objects {
			remains[placed{o.Key, u.Name}] = true
		}
	}
	for _, u := range earlier {
		p.deployers[u.Deployer] = true
		for _, o := range u.Objects {
			if remains[placed{o.Key, u.Name}] {
				p.replaced = append(p.replaced, o)
			} else {
				p.lost = append(p.lost, o)
			}
		}
		for file := range u.Reads {
			p.freed[file] = !slices.ContainsFunc(affected, func(u *unit.Unit) bool { return u.Reads[file] })
		}
	}
	return p
}

func gainedBy(affected, earlier []*unit.Unit) map[kube.Copy]bool {
	today, gained := map[string][]*kube.Object{}, map[kube.Copy]bool{}
	for _, u := range affected {
		today[u.Name] = u.Objects
	}
	for _, u := range earlier {
		had := map[kube.Key]bool{}
		for _, o := range u.Objects {
			had[o.Key] = true
		}
		for _, o := range today[u.Name] {
			gained[o.Copy()] = gained[o.Copy()] || !had[o.Key]
		}
	}
	return gained
}
