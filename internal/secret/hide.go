package secret

import "strings"

// Hide returns text with "[redacted]" in place of each stretch that known secrets
// cover. It never looks into what it has put in, where secrets that were chosen to
// match could make the text grow with each of them.
func Hide(text string, secrets []string) string {
	var covered []bool
	for _, s := range secrets {
		for from := 0; s != ""; {
			i := strings.Index(text[from:], s)
			if i < 0 {
				break
			}
			if covered == nil {
				covered = make([]bool, len(text))
			}
			for from, i = from+i+len(s), from+i; i < from; i++ {
				covered[i] = true
			}
		}
	}
	if covered == nil {
		return text
	}
	var out strings.Builder
	for i, hidden := range covered {
		if !hidden {
			out.WriteByte(text[i])
		} else if i == 0 || !covered[i-1] {
			out.WriteString("[redacted]")
		}
	}
	return out.String()
}
