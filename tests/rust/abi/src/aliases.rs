use std::cell::RefCell;
use std::rc::Rc;

use tf_plugin_host::Layout;

use crate::rig::{Rig, Scripted, code, host_with};

#[test]
fn an_alias_shares_the_options_and_the_filesystem() {
    let built = Rc::new(RefCell::new(Vec::new()));
    let record = Rc::clone(&built);
    let host = host_with(Layout::default(), move |options| {
        record.borrow_mut().push(options.fixed("threads", 4)?);
        Ok(Scripted::default())
    });
    host.set_option("alias", "threads", 9).unwrap();
    built.take();
    for uri in ["early:///f", "t:///f", "alias:///f"] {
        assert_eq!(code(host.stat(uri)), "NOT_FOUND");
    }
    assert_eq!(built.take(), [9]);
}

#[test]
fn the_host_gets_names_back_under_the_alias() {
    let rig = Rig::new().fill(&["d/", "d/x=1"]);
    assert_eq!(rig.host.translate("alias:///d//x").unwrap(), "alias:///d/x");
    assert_eq!(rig.host.glob("alias:///d/*").unwrap(), ["alias:///d/x"]);
    rig.host.rename("alias:///d/x", "alias:///y").unwrap();
    assert_eq!(rig.tree(), ["d/", "y=1"]);
}
