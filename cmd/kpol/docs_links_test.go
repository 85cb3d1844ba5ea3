package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// TestDocsLinks wants each relative link to lead to a file, and to a heading if it names one.
func TestDocsLinks(t *testing.T) {
	code, link := regexp.MustCompile("`[^`\n]*`"), regexp.MustCompile(`(?m)(?:\]\(|^\[[^\]]+\]: +)([^)\s]+)`)
	checked := 0
	for _, page := range pages(t) {
		for _, found := range link.FindAllStringSubmatch(code.ReplaceAllString(prose(t, page), ""), -1) {
			if strings.Contains(found[1], ":") {
				continue
			}
			checked++
			path, anchor, _ := strings.Cut(found[1], "#")
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, found[1])
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s, but there is no such heading", page, found[1])
			}
		}
	}
	if checked == 0 {
		t.Error("the docs have no link")
	}
}

func TestDocsAreListed(t *testing.T) {
	readme := readText(t, "../../README.md")
	for _, page := range pages(t) {
		if name := strings.TrimPrefix(filepath.ToSlash(page), "../../"); name != "README.md" && !strings.Contains(readme, "("+name+")") {
			t.Errorf("the README does not link to %s", name)
		}
	}
}

func prose(t *testing.T, page string) string {
	t.Helper()
	return fenced.ReplaceAllString(readText(t, page), "")
}

func anchors(t *testing.T, page string) (all []string) {
	t.Helper()
	seen := map[string]int{}
	for _, heading := range regexp.MustCompile(`(?m)^#+ +(.*)`).FindAllStringSubmatch(prose(t, page), -1) {
		anchor := anchorOf(heading[1])
		if seen[anchor]++; seen[anchor] > 1 {
			anchor += "-" + strconv.Itoa(seen[anchor]-1)
		}
		all = append(all, anchor)
	}
	return all
}
