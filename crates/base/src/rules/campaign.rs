//! `pr open`, `pr status` and `pr close`.

rules! {
    FORGE = "forge", Error, "The forge could not be reached, or refused a request.";
    NO_PERMISSION = "no-permission", Error, "The token is missing or rejected, or may not write to a repo.";
    GIT = "git", Error, "A git command failed.";
    COMMAND_FAILED = "command-failed", Error, "A `--run` or `after` command failed or timed out.";
    BRANCH_IN_USE = "branch-in-use", Error, "The campaign's branch holds other work, clashes with another branch's name, or was pushed to during the run.";
    PULL_REQUEST_DECLINED = "pull-request-declined", Warning, "A person closed the campaign's pull request, so the tool opens no new one.";
    PULL_REQUEST_OBSOLETE = "pull-request-obsolete", Warning, "A pull request is open, but its base branch needs no change.";
    PULL_REQUEST_INCOMPLETE = "pull-request-incomplete", Warning, "The forge refused to set a label, or to make a pull request a draft.";
    FORK_BEHIND = "fork-behind", Note, "A fork's base branch differs from upstream's, so the tool syncs it before pushing.";
    REPO_MOVED = "repo-moved", Note, "A repo has another name on the forge than in the manifest.";
}
