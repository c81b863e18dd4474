use shipping::shipping_cents;

#[test]
fn a_small_order_pays() {
    assert_eq!(shipping_cents(4_999), 499);
}

#[test]
fn an_order_of_exactly_fifty_dollars_ships_free() {
    assert_eq!(shipping_cents(5_000), 0);
}
