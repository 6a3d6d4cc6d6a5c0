package node

import "container/list"

// A lane is one of the two lines in which callers' jobs wait.
type lane uint8

const (
	others lane = iota
	lookups
)

// A queue lets its lanes take turns, so that a lookup does not wait for a
// backlog of announces, nor an announce for a backlog of lookups.
type queue struct {
	lanes [2]list.List
	turn  lane
}

func (q *queue) Len() int { return q.lanes[others].Len() + q.lanes[lookups].Len() }

func (q *queue) push(j *job) { j.place = q.lanes[j.lane].PushBack(j) }

// first is the job to start next, or nil.
func (q *queue) first() *job {
	for _, l := range [...]lane{q.turn, 1 - q.turn} {
		if front := q.lanes[l].Front(); front != nil {
			j, _ := front.Value.(*job)
			return j
		}
	}
	return nil
}

// admit removes a job that is starting, and passes the turn on.
func (q *queue) admit(j *job) {
	q.remove(j)
	q.turn = 1 - j.lane
}

func (q *queue) remove(j *job) {
	if j.place != nil {
		q.lanes[j.lane].Remove(j.place)
		j.place = nil
	}
}
