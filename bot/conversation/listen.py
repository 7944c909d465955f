"""Comments and reviews: which are commands, which are answers, and which are none of our business."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial

from bot.conversation.labels import Deed
from bot.conversation.obey import obey
from bot.conversation.speech import numbered, orders, own_words, quotation
from bot.conversation.starting import answer
from bot.conversation.thread import Moment, Thread
from bot.github import models
from jobs.dispatch.desk import Run
from jobs.loop.hear import halted
from jobs.loop.inputs import Answer, Command, Comment, Reply, Review

_LONG = 5000  # characters: Markdown can be made slow to parse, and anyone can comment
_SLACK = timedelta(seconds=1)  # GitHub's times are cut to the second


def utterances(thread: Thread) -> Iterator[Deed]:
    pulls = [pull.number for run in thread.runs if (pull := thread.pull(run))]
    places = [thread.issue.number, *pulls]
    comments = [(comment, place) for place in places for comment in thread.board.comments(place)]
    for comment, place in sorted(comments, key=lambda found: found[0].id):
        path = f"/issues/comments/{comment.id}"
        moment = Moment(f"comment:{comment.id}", comment.user, comment.created_at, place, comment.html_url, path)
        if comment.user.is_person and (len(comment.body) < _LONG or thread.hub.may_order(comment.user)):
            yield moment, partial(_hear_comment, thread, moment, comment)
    if pull := thread.own_pull or (thread.pull(thread.current) if thread.current else None):
        for review in thread.hub.reviews(pull.number):
            if review.user.is_person and review.submitted_at:
                moment = Moment(f"review:{review.id}", review.user, review.submitted_at, pull.number, review.html_url)
                yield moment, partial(_hear_review, thread, moment, review)


def _hear_comment(thread: Thread, moment: Moment, comment: models.Comment) -> None:
    run = thread.current
    if _obeyed(thread, moment, comment.body) or not run or thread.handled(moment.id):
        return
    # Only what was written after a question was put can be an answer to it.
    unsettled = [*thread.left_open, *(question.number for question in run.state.open_questions)]
    put = [n for n in unsettled if (posting := thread.board.find(f"question:{n}")) and posting.id < comment.id]
    words = own_words(comment.body) if run.state.next_question > 1 else ""
    answers = numbered(words, _asked(run, moment) | set(put), bare=put)
    readable = words and not thread.is_over(run) and not thread.left_open.keys() >= set(put)
    if not (answers or readable):
        return
    if not thread.hub.may_order(moment.by):
        if answers:
            thread.refuse(moment, "answer_refused")
    elif answers:
        answer(thread, moment, answers)
        thread.acknowledge(moment)
    else:
        thread.send(run.id, Reply(**moment.signature, text=words))


def _hear_review(thread: Thread, moment: Moment, review: models.Review) -> None:
    inline = [c for c in thread.board.review_comments(moment.place) if c.pull_request_review_id == review.id]
    comments = []
    for comment in inline:
        part = replace(moment, id=f"inline:{comment.id}", url=comment.html_url, path=f"/pulls/comments/{comment.id}")
        if not _obeyed(thread, part, comment.body) and (words := own_words(comment.body)):
            line = comment.line or comment.original_line
            comments.append(Comment(**part.signature, text=words, path=comment.path, line=line))
    summary = replace(moment, id=f"summary:{review.id}")
    words = "" if _obeyed(thread, summary, review.body) else own_words(review.body)
    run = thread.current
    if not run or thread.own_pull or thread.is_over(run) or review.state == "DISMISSED" or thread.handled(moment.id):
        return
    if not thread.hub.may_order(moment.by):
        return
    if answers := numbered(words, _asked(run, moment), bare=()):
        if not thread.handled(summary.id):
            thread.send(run.id, Answer(**summary.signature, answers=answers))
    elif words and review.state != "APPROVED":
        comments.insert(0, Comment(**summary.signature, text=words))
    if comments and halted(run.state) and not run.pending:
        thread.reply(moment, "review_held", f"held:{moment.id}")
    elif comments:
        thread.send(run.id, Review(**moment.signature, comments=tuple(comments)))
    elif review.state == "APPROVED" and _approves_the_spec(run, review):
        thread.send(run.id, Command(**moment.signature, kind="approve"))


def _obeyed(thread: Thread, moment: Moment, body: str) -> bool:
    """Carry out the commands in some text. False if there are none."""
    found = orders(body)
    for index, order in enumerate(found):
        part = replace(moment, id=f"{moment.id}.{index}") if index else moment
        if thread.handled(part.id):
            continue
        if thread.hub.may_order(moment.by):
            obey(thread, part, order, quotation(body))
        else:
            thread.refuse(moment)
    return bool(found)


def _asked(run: Run, moment: Moment) -> set[int]:
    return {question.number for event in run.events if event.at <= moment.at + _SLACK for question in event.questions}


def _approves_the_spec(run: Run, review: models.Review) -> bool:
    ending = run.state.ending
    return ending is not None and ending.reason == "ratify" and review.commit_id == run.state.head
