import pytest

from sidecar.memory.likeness import is_duplicate

SAME = """
Prefers concise answers | prefers  concise answers.
The user prefers concise answers | User prefers concise answers
The user likes concise replies | Prefers concise answers
We use pnpm for the frontend | Uses pnpm in the frontend
Don't push to main | Do not push to main
Never commit generated files | Don’t commit generated files
Always run the linter before committing | Run the linter before committing
Staging listens on port 8443 | The staging server listens on port 8443
Prefers tabs, in Makefiles | In Makefiles, prefers tabs
Deploys run through **GitHub Actions** | deploys run through `github actions`
Ｐｙｔｈｏｎ ３．１２ is required | Python 3.12 is required
用户喜欢简洁的回答 | 用户喜欢简洁回答。
用户偏好简洁的回复 | 喜欢简洁的回答
用户是一名后端工程师 | 用户是后端工程师
本项目使用 pnpm 管理依赖 | 项目用pnpm管理依赖
不要直接推送到 main | 禁止直接推送到 main
测试端口是 8443 | 测试端口：8443
提交信息用中文，注释用英文 | 注释用英文，提交信息用中文
数据库统一采用 PostgreSQL | 数据库用 PostgreSQL
"""
DIFFERENT = """
Staging listens on port 8443 | Staging listens on port 8444
The release is on 2026-03-04 | The release is on 2026-04-03
The team releases the mobile app on Tuesday | The team releases the mobile app on Thursday
Keep two replicas of the main database | Keep three replicas of the main database
The project needs Python 3.11 | The project needs Python 3.11.2
The project needs node >= 20 | The project needs node <= 20
The persona section has order 50 | The persona section has order -50
The monthly cloud budget is $500 | The monthly cloud budget is ¥500
Run the slow tests on every pull request | Do not run the slow tests on every pull request
Run the slow tests on pull requests | Only run the slow tests on pull requests
Run migrations before the deploy | Run migrations after the deploy
Prefers tabs over spaces | Prefers spaces over tabs
Copy backups from staging to production | Copy backups from production to staging
The user likes dark themes | The user dislikes dark themes
The team builds the mobile app in React | The team builds the mobile app in React Native
The engine core is written in C | The engine core is written in C++
The rollout follows fallback plan A | The rollout follows fallback plan B
Use pnpm to install packages | Use yarn to install packages
🙂 | 🙁
测试环境的端口是 8443 | 测试环境的端口是 9443
每周二发布新版本 | 每周四发布新版本
日志保留三十天 | 日志保留九十天
截止日期是 3 月 4 日 | 截止日期是 4 月 3 日
用户喜欢详细的解释 | 用户不喜欢详细的解释
前端项目用 React | 前端项目用 React Native
集成测试在本地运行 | 集成测试只在本地运行
发布前更新文档 | 发布后更新文档
用户住在北京 | 用户住在南京
提交信息用中文，注释用英文 | 提交信息用英文，注释用中文
"""


def pairs(table):
    return [line.split(" | ") for line in table.strip().split("\n")]


@pytest.mark.parametrize(("one", "other"), pairs(SAME))
def test_the_same_fact_in_other_words_is_a_duplicate(one, other):
    assert is_duplicate(one, other) and is_duplicate(other, one)


@pytest.mark.parametrize(("one", "other"), pairs(DIFFERENT))
def test_a_changed_detail_is_a_new_fact(one, other):
    assert not is_duplicate(one, other) and not is_duplicate(other, one)
