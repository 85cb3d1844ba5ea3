package jp

import (
	"cmp"
	"fmt"
	"strconv"
	"time"
)

func timeFunctions() []*function {
	one, two, three := takes(tString), takes(tString, tString), takes(tString, tString, tString)
	return []*function{
		{"time_add", two, tString, "the time plus a duration", shiftTime(time.Time.Add)},
		{"time_after", two, tBool, "whether the first time is after the second", onTimes(func(t []time.Time) any { return t[0].After(t[1]) })},
		{"time_before", two, tBool, "whether the first time is before the second", onTimes(func(t []time.Time) any { return t[0].Before(t[1]) })},
		{"time_between", three, tBool, "whether the first time lies strictly between the others", onTimes(between)},
		{"time_diff", two, tString, "the duration from the first time to the second", onTimes(func(t []time.Time) any { return t[1].Sub(t[0]).String() })},
		{"time_now", nil, tString, "the time of the run, in RFC 3339", now},
		{"time_now_utc", nil, tString, "the time of the run in UTC, in RFC 3339", now},
		{"time_parse", two, tString, "a time (2nd) in a Go layout or in epoch seconds, as RFC 3339", parseTime},
		{"time_since", three, tString, "the duration between two times in a layout; '' is RFC 3339, and now as the end", since},
		{"time_to_cron", one, tString, "the cron schedule that fires at the time", onTimes(func(t []time.Time) any { return Cron(t[0]) })},
		{"time_truncate", two, tString, "the time rounded down to a multiple of the duration", shiftTime(time.Time.Truncate)},
		{"time_utc", one, tString, "the same moment in UTC", onTimes(func(t []time.Time) any { return t[0].UTC().Format(time.RFC3339) })},
	}
}

// Cron returns the five-field schedule that fires at t.
func Cron(t time.Time) string {
	return fmt.Sprintf("%d %d %d %d %d", t.Minute(), t.Hour(), t.Day(), t.Month(), t.Weekday())
}

// now is always in UTC, the zone of Kyverno's containers.
func now(c call) (any, error) { return c.host.Now().UTC().Format(time.RFC3339), nil }

func between(t []time.Time) any { return t[0].After(t[1]) && t[0].Before(t[2]) }

func onTimes(f func([]time.Time) any) func(call) (any, error) {
	return func(c call) (any, error) {
		times := make([]time.Time, len(c.args))
		for i := range times {
			var err error
			if times[i], err = time.Parse(time.RFC3339, c.str(i)); err != nil {
				return nil, err
			}
		}
		return f(times), nil
	}
}

func shiftTime(shift func(time.Time, time.Duration) time.Time) func(call) (any, error) {
	return func(c call) (any, error) {
		t, err := time.Parse(time.RFC3339, c.str(0))
		if err != nil {
			return nil, err
		}
		duration, err := time.ParseDuration(c.str(1))
		return shift(t, duration).Format(time.RFC3339), err
	}
}

func parseTime(c call) (any, error) {
	if _, err := strconv.ParseInt(c.str(0), 10, 64); err == nil { // a number as the layout means epoch seconds
		seconds, err := strconv.ParseInt(c.str(1), 10, 64)
		return time.Unix(seconds, 0).UTC().Format(time.RFC3339), err
	}
	t, err := time.ParseInLocation(c.str(0), c.str(1), time.UTC)
	return t.Format(time.RFC3339), err
}

func since(c call) (any, error) {
	layout := cmp.Or(c.str(0), time.RFC3339)
	start, err := time.ParseInLocation(layout, c.str(1), time.UTC)
	end := c.host.Now()
	if err == nil && c.str(2) != "" {
		end, err = time.ParseInLocation(layout, c.str(2), time.UTC)
	}
	return end.Sub(start).String(), err
}
