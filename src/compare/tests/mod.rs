mod search;
mod statistics;
mod verdicts;
