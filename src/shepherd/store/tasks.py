"""The backlog."""

import msgspec

from shepherd.domain.tasks import Task
from shepherd.store.database import Database


def insert(db: Database, task: Task, prompt: str) -> None:
    db.write("INSERT INTO tasks VALUES (?, ?, ?)", task.id, msgspec.json.encode(task), prompt)


def update(db: Database, task: Task) -> None:
    db.write("UPDATE tasks SET record = ? WHERE id = ?", msgspec.json.encode(task), task.id)


def set_prompt(db: Database, task_id: str, prompt: str) -> None:
    db.write("UPDATE tasks SET prompt = ? WHERE id = ?", prompt, task_id)


def prompt_of(db: Database, task_id: str) -> str:
    prompt: str = db.read("SELECT prompt FROM tasks WHERE id = ?", task_id)[0][0]
    return prompt


def load_all(db: Database) -> list[Task]:
    return db.records(Task, "SELECT record FROM tasks")


def delete(db: Database, task_id: str) -> None:
    db.write("DELETE FROM tasks WHERE id = ?", task_id)
