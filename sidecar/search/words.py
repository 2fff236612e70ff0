"""What the analyzer knows of English and Chinese."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = _words(
    """
    a about above after again all also am an and any are as at be because been before being below between
    both but by can cannot could did do does doing done during each few for from further had has have having
    he her here hers herself him himself his how i if in into is it its itself just me might more most must
    my myself no nor not of off on once only or other our ours ourselves out over own same shall she should
    so some such than that the their theirs them themselves then there these they this those through to too
    under until up us very was we were what when where which while who whom whose why will with would you
    your yours yourself yourselves
    """
)

# Stop words that follow the verb "may", and seldom the month.
AFTER_MODAL = _words("also be do have just no not only or very")

# A number before one of these is an amount, not a day or a year.
UNITS = _words(
    """
    % ns ms s sec secs seconds min mins minutes hours days bit bits byte bytes kb mb gb tb kib mib gib px dpi hz
    khz mhz rpm rps qps fps chars times x 毫秒 秒 字节 位 个 条 次 行
    """
)

# The forms that a stemmer cannot reach. A question says "did we choose" where the answer said "chose".
_IRREGULAR = """
    become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
    child:children choose:chose,chosen come:came deal:dealt dig:dug draw:drew,drawn drink:drank,drunk
    drive:drove,driven eat:ate,eaten fall:fell,fallen feed:fed feel:felt fight:fought find:found
    fly:flew,flown foot:feet forget:forgot,forgotten freeze:froze,frozen get:got,gotten give:gave,given
    go:went,gone,goes grow:grew,grown hang:hung hear:heard hide:hid,hidden hold:held index:indices keep:kept
    know:knew,known lead:led learn:learnt lose:lost make:made man:men mean:meant meet:met mouse:mice
    override:overrode,overridden overwrite:overwrote,overwritten pay:paid person:people rebuild:rebuilt
    rerun:reran rewrite:rewrote,rewritten ride:rode,ridden rise:rose,risen run:ran say:said see:saw,seen
    sell:sold send:sent shoot:shot show:shown sing:sang,sung sit:sat sleep:slept speak:spoke,spoken
    spend:spent stand:stood steal:stole,stolen stick:stuck swim:swam,swum take:took,taken teach:taught
    tell:told think:thought throw:threw,thrown understand:understood wake:woke,woken wear:wore,worn win:won
    woman:women write:wrote,written
    """
BASE_FORMS = {
    form: base
    for base, forms in (entry.split(":") for entry in _IRREGULAR.split())
    for form in forms.split(",")
}

# Words that ask, and say nothing of the subject. Only queries lose them.
HAN_STOP_WORDS = _words(
    """
    为什么 怎么办 怎么样 是不是 有没有 能不能 还记得 什么时候 什么 怎么 怎样 如何 为何 哪个 哪些 哪里 哪儿 哪种 哪一
    多少 多久 我们 咱们 你们 他们 她们 这个 那个 这些 那些 这次 那次 上次 之前 以前 当时 后来 来着 请问 帮我
    一下 一个 是否 到底 记得 可以
    """
)
# Mostly particles, but also half of real words such as 目的 and 存在, so their pairs still count a little.
HAN_PARTICLES = frozenset(
    "的了吗呢吧啊呀嘛么是在我你他她它们这那哪啥个和与或也就都还又把被给对从让有过着得地要会"
)

# They frame a question more often than they name its subject, and count less in a sentence.
FRAMING_WORDS = _words(
    """
    ago anything back decide describe discuss ever get go happen kind know last likely make many mention much
    one please recall remember say settle something sort talk tell thing think time type use way
    """
)
# These frame only before "of": "what type of lock", but "a type switch" and "merge sort".
KIND_WORDS = _words("kind sort type")
HAN_FRAMING_WORDS = _words(
    "问题 原因 解决 处理 情况 时候 最后 最终 现在 目前 决定 讨论 提到 说过 知道 使用 需要 应该 有关 关于 东西 事情"
)

# Any request may have these, so a match on them says nothing about having met it before.
EVERYDAY_WORDS = _words(
    """
    add bug build change check code commit continue create delete error explain fail file find fine fix
    function good great help implement issue let like line look move need new next now ok okay page problem
    project put read remove run script see set show start still take test thanks try update want work write
    yes 代码 文件 测试 修改 修复 添加 增加 删除 更新 运行 检查 创建 新建 实现 解释 错误 报错 函数 脚本 项目
    页面 功能 继续 好的 谢谢 看看 支持 显示
    """
)

# Ordinary English. An index of agents' replies and commands has few of these, and so takes them for rare.
CONVERSATION_WORDS = _words(
    """
    able actual actually additional again ago agree ahead almost along already alright also always another answer
    anything anyway appear approach appropriate around ask assume avoid away awesome back bad basic basically
    begin believe best better big bit bring bunch call care case certain choice choose clear come complete
    completely concern confident confirm consider cool correct correctly couple course current currently day
    deep definitely describe detail different difference document doc draft earlier easy easily either else end
    enough ensure entire especially even eventually ever every everything exact exactly example exist expect
    far feel few figure finish first focus follow forward free full further future general get give go goal
    guess happen hard harder hello here hey hi high hmm hope however idea important improve include information
    instead keep kind know last late later latest least leave less level likely little long lot main make many
    matter maybe mean might mind moment more most much must never nice nothing number often old once one open
    option order otherwise part paste people perfect perhaps pick place plan please point possible prefer
    preference pretty previous probably proper properly propose provide question quick quickly quite rather ready
    real really reason recent recently recommend remind result review right same say second seem sense several
    short similar simple simply since small solution solve someone something soon sorry sound specific step
    stuff successful successfully suggest suggestion super suppose sure talk task tell thing think though three
    through time today together top turn two understand use useful usually wait walk way well whatever whether
    whole wonder wrong yeah yep yet
    """
)

# With only these beside a date, a query asks what happened then.
ACTIVITY_WORDS = _words(
    """
    work talk discuss chat happen session conversation thing stuff go get list show tell summary summarize
    summarise recap anything everything please accomplish make say ask remind busy
    """
)
HAN_ACTIVITY_WORDS = _words(
    """
    做 干 聊天 聊 说 谈 忙 搞 弄 讨论 发生 工作 会话 对话 事情 事儿 事 内容 总结 回顾 列出 所有 一起 些 完成
    问题 请
    """
)
