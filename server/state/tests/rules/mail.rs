//! Addresses, inboxes, threads and summaries.

use crate::harness::*;

fn with_agents<const N: usize>(agents: [&str; N]) -> World {
    let mut w = World::new();
    for agent in agents {
        w.ok(agent, RegisterAgentRequest::default());
    }
    w
}

fn send(w: &mut World, who: &str, request: SendMessageRequest) -> MessageHeader {
    w.ok(who, request).header.unwrap()
}

fn summary(messages: &[(&str, &str)]) -> SummarizeThreadResponse {
    let mut w = with_agents(["b"]);
    for &(subject, body) in messages {
        w.ok("a", m!(SendMessageRequest { body, thread: "t"; mail(["b"], subject) }));
    }
    w.ok("", m!(SummarizeThreadRequest { thread: "t" }))
}

#[test]
fn an_unknown_recipient_is_refused_with_the_nearest_name() {
    let mut w = with_agents(["reviewer", "writer"]);
    for (slip, meant) in [("reviwer", "reviewer"), ("cordinator", "coordinator"), ("zzz", "")] {
        let error = w.refused("a", mail(["writer", slip], "hi"), ErrorCode::NotFound);
        assert_eq!([error.field, error.suggestion], ["to[1]", meant]);
    }
    assert!(w.inbox("writer").is_empty());
}

#[test]
fn aliases_refer_to_the_senders_epic() {
    let mut w = with_agents(["outsider"]);
    w.ok("boss@bob", epic("e", vec![subtask(manual([]), []); 2]));
    w.claim("a", "e.1");
    w.claim("b", "e.2");
    for (alias, to) in
        [("Coordinator", &["boss"][..]), ("human", &["bob"]), ("all", &["boss", "b", "bob"])]
    {
        let header = send(&mut w, "a", mail([alias], "hi"));
        assert_eq!(header.to, to);
        assert_eq!(header.thread, "e");
    }
}

#[test]
fn among_several_epics_the_thread_decides() {
    let mut w = World::new();
    w.ok("one", epic("e", []));
    w.ok("two", epic("f", []));
    let request = mail(["coordinator"], "hi");
    assert_says(&w.refused("a", request.clone(), ErrorCode::InvalidArgument).hint, "e or f");
    assert_eq!(send(&mut w, "a", m!(SendMessageRequest { thread: "f"; request })).to, ["two"]);
}

#[test]
fn outside_any_epic_aliases_refer_to_the_project() {
    let mut w = with_agents(["a", "b"]);
    assert_eq!(send(&mut w, "a", mail(["all", "B"], "hi")).to, ["b"]);
    assert_eq!(send(&mut w, "a", mail(["human"], "hi")).to, ["ann"]);
    w.refused("a", mail(["coordinator"], "hi"), ErrorCode::NotFound);
}

#[test]
fn the_inbox_gives_five_at_a_time_urgent_and_unread_first() {
    let mut w = with_agents(["b"]);
    for n in 1..=8 {
        let importance = if n % 4 == 0 { Importance::Urgent } else { Importance::Normal };
        w.ok("a", m!(SendMessageRequest { importance; mail(["b"], "hi") }));
    }
    for id in [1, 2, 5, 7] {
        w.ok("b", m!(ReadMessageRequest { id }));
    }
    let mut list = |request| {
        let page: ListInboxResponse = w.ok("b", request);
        let ids = Vec::from_iter(page.entries.into_iter().map(|entry| entry.header.unwrap().id));
        ((ids, page.remaining, page.unread), page.next_page_token)
    };
    let (first, page_token) = list(ListInboxRequest::default());
    assert_eq!(first, (vec![4, 8, 3, 6, 7], 3, 4));
    assert_eq!(list(m!(ListInboxRequest { page_token })), ((vec![5, 2, 1], 0, 4), String::new()));
    assert_eq!(list(m!(ListInboxRequest { urgent_only: true })).0, (vec![4, 8], 0, 4));
    assert_eq!(list(m!(ListInboxRequest { unread_only: true, limit: 3 })).0, (vec![4, 8, 3], 1, 4));
}

#[test]
fn anyone_may_read_but_only_a_recipient_acknowledges_and_only_once() {
    let mut w = with_agents(["b"]);
    let id = send(&mut w, "a", mail(["b"], "hi")).id;
    assert_eq!(w.ok("c", m!(ReadMessageRequest { id })).receipts, [m!(Receipt { agent: "b" })]);
    w.refused("c", m!(AckMessageRequest { id }), ErrorCode::FailedPrecondition);
    let first = w.ok("b", m!(AckMessageRequest { id }));
    w.wait(MINUTE);
    assert_eq!(w.ok("b", m!(AckMessageRequest { id })), first);
    assert_eq!(w.ok("b", ListInboxRequest::default()).unread, 0);
}

#[test]
fn progress_shows_on_the_thread_but_in_no_inbox() {
    let mut w = World::new();
    w.ok("boss", epic("e", [subtask(manual([]), [])]));
    for message in ["one", "two"] {
        w.ok("a", m!(ReportProgressRequest { cell: "e.1", message }));
    }
    assert!(w.inbox("boss").is_empty());
    let request = m!(ListThreadRequest { thread: "e", with_bodies: true, limit: 1 });
    let first = w.ok("", request.clone());
    let second = w.ok("", m!(ListThreadRequest { page_token: first.next_page_token; request }));
    assert_eq!(
        [&first.messages[0].body, &second.messages[0].body, &second.next_page_token],
        ["one", "two", ""]
    );
}

#[test]
fn a_summary_quotes_points_and_requests() {
    let summary =
        summary(&[("Schema", "It is done.\r\n- [ ] migrate\r\n"), ("API", "Which port?")]);
    assert_eq!(summary.key_points, ["a: Schema — It is done.", "a: API — Which port?"]);
    assert_eq!(summary.action_items, ["a: Which port?", "a: [ ] migrate"]);
    assert_eq!((summary.total_messages, summary.participants), (2, vec!["a".to_owned()]));
}

#[test]
fn a_summary_reads_chinese() {
    let summary = summary(&[("数据库", "迁移已完成。\n请更新文档\n用哪个端口？")]);
    assert_eq!(summary.key_points, ["a: 数据库 — 迁移已完成。"]);
    assert_eq!(summary.action_items, ["a: 请更新文档", "a: 用哪个端口？"]);
}

#[test]
fn a_summary_of_a_long_thread_is_short() {
    let body = format!("请{}", "界".repeat(500));
    let summary = summary(&vec![("主题", &*body); 600]);
    assert_eq!(summary.total_messages, 600);
    assert!(prost::Message::encoded_len(&summary) < 1500);
}
